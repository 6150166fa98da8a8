"""The errors that the packages raise for input a user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, option or argument is wrong. The message names the cause; the command line shows it alone."""


class SettingError(InputError):
    """A setting is unknown, or its value is not of its type."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a name that is not among `known`, with the nearest one, or else the choices."""
    choices = list(known)
    if nearest := get_close_matches(name, choices, n=1):
        return InputError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    more = f" and {len(choices) - 12} more" if len(choices) > 12 else ""
    return InputError(f"unknown {kind} {name!r}; choose from {', '.join(choices[:12])}{more}")
