"""The settings that every network has."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from shelfcast.config.section import Section

Depth = Annotated[int, Field(ge=1, le=50)]
Size = Annotated[int, Field(ge=1, le=10_000)]


class NetworkSettings(Section):
    architecture: ClassVar[str]
    direct_epochs: ClassVar[int] = 15

    strategy: Literal["direct", "recursive"] | None = None
    """Each step from the origin, or from its own output. By default direct, up to 120 steps."""
    window: int | None = Field(None, ge=2, le=10_000)
    """How many last values it sees. By default 7 if direct, and else 31 days or the like."""
    depth: Depth = 1
    width: Size = 32
    epochs: Size = 30
    """Each is 40 to 200 batches. By default the direct strategy takes fewer."""
    batch_size: Size = 128
    learning_rate: float = Field(0.003, gt=0, le=1)
    """At the start. It falls along a cosine."""
    head: Size = 1
    """How many periods it forecasts before it is fed its own output. Naming it means recursive."""
    week_of_month: bool = False
    """Add a tag that catches month-end steps."""
    pool_by: str | None = None
    """A key or attribute, such as the item. Its series are summed, and split back by share."""
    reuse: str | None = None
    """The id of an earlier run in this output, whose network of this label is used untrained."""
