"""The parameters of a request. One that its route does not take is an error, never ignored."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

from aiohttp import web

from edgepad.daemon.history import MAX_REMEMBERED
from edgepad.daemon.trial import Stage
from edgepad.decision import Eye, Iris, Verdict
from edgepad.detector import as_circle
from edgepad.errors import ImageError
from edgepad.formats.limits import MAX_PIXELS
from edgepad.handover import MEDIA_TYPES
from edgepad.ref import REF_RULE, is_ref
from edgepad.web.refusal import Refusal

OF_A_FRAME = ("width", "height", "bit_depth", "eye", "iris")


@dataclass(frozen=True)
class Query:
    width: int | None = None
    height: int | None = None
    bit_depth: int | None = None
    eye: Eye | None = None
    iris: Iris | None = None
    still: bool = False
    door: str | None = None
    ref: str | None = None
    format: str = "png"
    index: int = 0
    camera: str | None = None
    verdict: str | None = None
    limit: int = 50
    step: str | None = None


def read_query(request: web.Request, *allowed: str) -> Query:
    values: dict[str, Any] = {}
    for key, text in request.query.items():
        if key not in allowed or key in values:
            usage = ", ".join(allowed) or "none"
            raise Refusal(400, f"unknown or repeated parameter '{key}'; use {usage}")
        values[key] = _PARSERS[key](key, text)
    return Query(**values)


def _whole(low: int, high: int, key: str, text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10 and low <= int(text) <= high):
        raise Refusal(400, f"{key} must be a whole number from {low} to {high}")
    return int(text)


def _choice(choices: Collection[str], key: str, text: str) -> str:
    if text not in choices:
        raise Refusal(400, f"{key} must be {' or '.join(choices)}")
    return text


def _circle(_: str, text: str) -> Iris:
    try:
        return as_circle(text.split(","))
    except ImageError as error:
        raise Refusal(400, str(error)) from None


def _ref(_: str, text: str) -> str:
    if not is_ref(text):
        raise Refusal(400, REF_RULE)
    return text


_PARSERS: dict[str, Callable[[str, str], object]] = {
    "width": partial(_whole, 1, MAX_PIXELS),
    "height": partial(_whole, 1, MAX_PIXELS),
    "bit_depth": partial(_whole, 8, 16),
    "eye": partial(_choice, ("left", "right")),
    "iris": _circle,
    "still": lambda key, text: _choice(("true", "false"), key, text) == "true",
    "door": lambda _, text: text,
    "ref": _ref,
    "format": partial(_choice, MEDIA_TYPES),
    "index": partial(_whole, 0, 9999),
    "camera": lambda _, text: text,
    "verdict": partial(_choice, tuple(Verdict)),
    "limit": partial(_whole, 1, MAX_REMEMBERED),
    "step": partial(_choice, (*Stage, "finish")),
}
