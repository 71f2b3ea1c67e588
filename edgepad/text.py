"""Keeps names that users typed as plain text, wherever they are written."""

import re

_DIGITS = re.compile(r"([0-9]+)")


def for_terminal(text: str) -> str:
    """Spell out control characters and undecodable bytes, so that no name is an escape code."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def for_spreadsheet(text: str) -> str:
    """Quote a cell that a spreadsheet would run as a formula."""
    text = for_terminal(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sort key under which `frame2` comes before `Frame10`."""
    parts = _DIGITS.split(name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
