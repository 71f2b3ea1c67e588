"""Finds drivers by name and checks their options."""

import difflib
import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import msgspec

from edgepad.cameras.camera import Camera, CameraError, Captures, FaultKind
from edgepad.cameras.options import Supervision
from edgepad.errors import EdgepadError


@dataclass(frozen=True)
class _NotSetUp:
    message: str

    def captures(self) -> Captures:
        raise CameraError(self.message, FaultKind.ABSENT)


def configure(
    sensor: str, options: Mapping[str, object], also_known: Iterable[str] = ()
) -> tuple[Camera, Supervision]:
    """Check a sensor's name and options, and open nothing. Raises `EdgepadError`.

    `also_known` are the caller's own keys, to suggest for a misspelt one.
    """
    driver = load_driver(sensor)
    refuse_unknown(
        sensor, options, [*option_names(driver), *option_names(Supervision), *also_known]
    )
    if isinstance(region := options.get("region"), str):
        options = {**options, "region": region.split(",")}
    supervision = build(sensor, Supervision, options)
    try:
        return build(sensor, driver, options), supervision
    except EdgepadError as error:
        # On a bench, a camera that is given no options at all is simply not there.
        if supervision.fallback_replay and options.keys().isdisjoint(option_names(driver)):
            return _NotSetUp(str(error).removeprefix(f"{sensor}: ")), supervision
        raise


def installed_drivers() -> dict[str, EntryPoint]:
    return {entry.name.lower(): entry for entry in entry_points(group="edgepad.cameras")}


def load_driver(sensor: str) -> type[Any]:
    drivers = installed_drivers()
    if sensor.lower() not in drivers:
        raise _unknown("sensor", sensor, drivers)
    return drivers[sensor.lower()].load()


def option_names(kind: type[Any]) -> list[str]:
    return list(inspect.signature(kind).parameters)


def refuse_unknown(sensor: str, options: Iterable[str], known: list[str]) -> None:
    for key in options:
        if key not in known:
            raise _unknown(f"{sensor} option", key, known)


def build[T](sensor: str, kind: type[T], options: Mapping[str, object]) -> T:
    """Make a dataclass from those options that are its fields. Text such as "8" is converted."""
    own = {key: options[key] for key in option_names(kind) if key in options}
    try:
        return msgspec.convert(own, kind, strict=False, dec_hook=_to_path)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "option `")
        cause = cause.replace("Object missing required field", "set the option")
        raise EdgepadError(f"{sensor}: {cause}") from None


def _to_path(kind: type[Any], value: Any) -> Path:
    if kind is not Path:
        raise TypeError(f"options of type {kind} are not supported")
    if value == "":
        raise ValueError("the path is empty")
    return Path(value).expanduser()


def _unknown(what: str, name: str, known: Iterable[str]) -> EdgepadError:
    close = difflib.get_close_matches(name.lower(), list(known), n=1)
    guess = f"did you mean '{close[0]}'? Choose" if close else "choose"
    return EdgepadError(f"unknown {what} '{name}'; {guess} from {', '.join(sorted(known))}")
