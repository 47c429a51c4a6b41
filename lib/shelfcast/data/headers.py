"""Finding the header among the first rows of a CSV file or a sheet."""

from collections import Counter
from collections.abc import Collection, Sequence

from shelfcast.data.frames import folded

HEAD_LINES = 200

Rows = Sequence[Sequence[str]]


def find_header(rows: Rows, wanted: Collection[str]) -> tuple[int, tuple[int, int]]:
    """The header's position, and a score to compare it with other readings of the same file.

    It is the first row that names most of the wanted columns, or else the first well-filled row.
    """
    names = {folded(name) for name in wanted}
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = Counter(width for width in filled if width).most_common(1)
    width = usual[0][0] if usual else 0
    scores = [
        (len(names & {folded(cell) for cell in row}), min(cells, width))
        for row, cells in zip(rows, filled, strict=True)
    ]
    return (scores.index(max(scores)), max(scores)) if scores else (0, (0, 0))


def column_names(header: Sequence[str]) -> list[str]:
    return [" ".join(cell.split()) or f"_unnamed_{i}" for i, cell in enumerate(header)]
