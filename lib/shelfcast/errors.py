"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The config or the data is at fault. Commands print the message and exit with status 2."""


class SetupError(RuntimeError):
    """The machine lacks something. Commands print the message and exit with status 1."""


class Missing(SetupError):
    """Java, or one of the package's extras. `scripts/shelfcast` installs it and starts again."""

    def __init__(self, part: str, message: str) -> None:
        super().__init__(message)
        self.part = part


class MissingExtra(Missing, InputError):
    """The config asks for something that needs an extra."""

    def __init__(self, extra: str, who: str) -> None:
        super().__init__(extra, f"{who} needs an extra: pip install 'shelfcast[{extra}]'.")


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence naming the choice nearest to a misspelt word, or else the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    if near := get_close_matches(str(word).lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[near[0]]}'?"
    names = list(by_lower.values())
    return f"The choices are: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."


def count(number: float, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number:,.0f} {noun}{'' if number == 1 or noun.endswith('series') else 's'}"


def amount(number: float | None) -> str:
    """`1,234`, `12.3`, `0.12`."""
    if number is None or number != number:
        return "-"
    decimals = 0 if abs(number) >= 100 else 1 if abs(number) >= 1 else 2
    return f"{round(number, decimals) + 0:,.{decimals}f}".removesuffix(".0").removesuffix(".00")
