"""One spelling for names that people write in several ways."""

import unicodedata
from collections.abc import Callable
from functools import cache


def fold(text: str) -> str:
    """One spelling whatever the letter case, or the way that accents are stored."""
    return unicodedata.normalize("NFKC", text).casefold()


def slug(text: str) -> str:
    """One spelling for `Textured Lens`, `textured_lens` and `textured-lens`."""
    return "-".join(fold(text).rstrip(".").replace("_", " ").replace("-", " ").split())


def first_spellings() -> Callable[[str], str]:
    """A function that spells each name as it was first spelt, so that no group splits in two."""
    seen: dict[str, str] = {}
    return cache(lambda name: seen.setdefault(slug(name), name))
