"""The daemon's TOML file. A key that it does not know is an error, never a silent default."""

import os
import tomllib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from edgepad.cameras import Camera, registry
from edgepad.cameras.options import Port, Supervision
from edgepad.credentials import is_loopback, read_setting
from edgepad.errors import EdgepadError
from edgepad.mounting import Mounting
from edgepad.outputs.settings import (
    AlarmSettings,
    Host,
    LogSettings,
    MqttSettings,
    Name,
    OsdpSettings,
)
from edgepad.presentations import Policy

FORMAT_VERSION = 1
MAX_DOORS = 256

Threshold = Annotated[float, Meta(gt=0, lt=1)]


def _default_socket() -> Path:
    folder = os.environ.get("RUNTIME_DIRECTORY") or os.environ.get("XDG_RUNTIME_DIR")
    return Path(folder or "/run/edgepad", "edgepad.sock")


def _default_baselines() -> Path:
    return Path(os.environ.get("STATE_DIRECTORY", "").split(":")[0], "baselines")


@dataclass(frozen=True)
class ModelSettings:
    path: Path | None = None
    backend: str = "onnx"
    threshold: Threshold | None = None
    threads: Annotated[int, Meta(ge=1, le=64)] = 1
    accelerators: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # The command line's comes by another way than the file's.
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise EdgepadError(f"the threshold is {self.threshold}; give a number between 0 and 1")


@dataclass(frozen=True, kw_only=True)
class Judging:
    """What one camera or door has in place of `path` and `threshold` in [model]."""

    model: Path | None = None
    threshold: Threshold | None = None


@dataclass(frozen=True)
class ShadowSettings:
    path: Path
    threshold: Threshold | None = None
    backend: str = "onnx"
    # All of them, if none is named.
    cameras: tuple[str, ...] = ()


@dataclass(frozen=True)
class CommissioningSettings:
    looks: Annotated[int, Meta(ge=5, le=1000)] = 20
    baselines: Path = field(default_factory=_default_baselines)


@dataclass(frozen=True)
class HttpSettings:
    socket: Path = field(default_factory=_default_socket)
    port: Port | None = None
    host: Host = "127.0.0.1"
    token_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        if self.port is None and (self.cert_file or self.host != HttpSettings.host):
            raise ValueError("host and cert_file are for TCP; set a port too")
        if self.port and not self.token_file:
            raise ValueError("a port needs a token_file; make one with: openssl rand -hex 32")
        if not self.cert_file and (self.key_file or not is_loopback(self.host)):
            raise ValueError("a host off loopback needs TLS; set both cert_file and key_file")


@dataclass(frozen=True)
class CameraSettings:
    name: str
    sensor: str
    driver: Camera
    supervision: Supervision
    # Not compared: a reload changes it with no need to connect to the camera again.
    judging: Judging = field(default_factory=Judging, compare=False)


@dataclass(frozen=True)
class DoorSettings(Mounting, Judging):
    """A door whose frames a matcher posts."""

    name: Name


@dataclass(frozen=True)
class Config:
    model: ModelSettings = field(default_factory=ModelSettings)
    http: HttpSettings = field(default_factory=HttpSettings)
    presentation: Policy = field(default_factory=Policy)
    log: LogSettings | None = None
    mqtt: MqttSettings | None = None
    osdp: OsdpSettings | None = None
    alarms: AlarmSettings | None = None
    shadow: ShadowSettings | None = None
    commissioning: CommissioningSettings = field(default_factory=CommissioningSettings)
    cameras: tuple[CameraSettings, ...] = ()
    doors: tuple[DoorSettings, ...] = ()

    def __post_init__(self) -> None:
        if self.presentation.hand_over and not self.http.token_file:
            raise EdgepadError("hand_over gives out iris images; set token_file in [http] too")
        if len(self.doors) > MAX_DOORS:
            raise EdgepadError(f"there are over {MAX_DOORS} doors; share them among daemons")
        for name, count in Counter(self.names).items():
            if count > 1:
                kinds = "cameras or doors" if self.doors else "cameras"
                raise EdgepadError(f"two {kinds} are named '{name}'; give each its own name")
        for name in self.shadow.cameras if self.shadow else ():
            if name not in self.names:
                known = ", ".join(self.names) or "there is none"
                raise EdgepadError(f"[shadow] names '{name}'; choose a camera or door: {known}")

    @property
    def judging(self) -> dict[str, Judging]:
        own = {camera.name: camera.judging for camera in self.cameras}
        return own | {door.name: door for door in self.doors}

    @property
    def names(self) -> list[str]:
        """Of everything that gives presentations."""
        return [camera.name for camera in self.cameras] + [door.name for door in self.doors]


@dataclass(frozen=True)
class _CameraHeading:
    sensor: Name
    name: Name | None = None


_TABLES: dict[str, type[Any]] = {
    "model": ModelSettings,
    "http": HttpSettings,
    "presentation": Policy,
    "log": LogSettings,
    "mqtt": MqttSettings,
    "osdp": OsdpSettings,
    "alarms": AlarmSettings,
    "shadow": ShadowSettings,
    "commissioning": CommissioningSettings,
}


def read_config(path: Path) -> Config:
    text = read_setting(path)
    try:
        return _convert(tomllib.loads(text))
    except ValueError as error:
        raise EdgepadError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise EdgepadError(f"{path} nests too deeply; no setting needs more than a list") from None
    except EdgepadError as error:
        raise EdgepadError(f"{path}: {error}") from None


def _convert(document: dict[str, Any]) -> Config:
    version = document.pop("format", FORMAT_VERSION)
    if str(version) != str(FORMAT_VERSION):
        raise EdgepadError(
            f"it has format {version!r} and this edgepad reads format {FORMAT_VERSION}; "
            "upgrade edgepad"
        )
    registry.refuse_unknown("top-level", document, [*_TABLES, "camera", "door", "format"])
    cameras = tuple(map(_camera, _take_list(document, "camera")))
    doors = tuple(_table("[door]", DoorSettings, table) for table in _take_list(document, "door"))
    sections = {name: _table(name, _TABLES[name], table) for name, table in document.items()}
    return Config(**sections, cameras=cameras, doors=doors)


def _take_list(document: dict[str, Any], name: str) -> list[dict[str, Any]]:
    tables = document.pop(name, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise EdgepadError(f"begin each {name} with [[{name}]], in double brackets")
    return tables


def _table[T](name: str, kind: type[T], table: object) -> T:
    if not isinstance(table, dict):
        raise EdgepadError(f"{name} is a table; begin it with [{name}], in single brackets")
    registry.refuse_unknown(f"[{name}]", table, registry.option_names(kind))
    return registry.build(f"[{name}]", kind, table)


def _camera(table: dict[str, Any]) -> CameraSettings:
    if "sensor" not in table:
        raise EdgepadError(f"a [[camera]] has no key 'sensor', only: {', '.join(table)}")
    heading = registry.build("[[camera]]", _CameraHeading, table)
    own = registry.option_names(_CameraHeading) + registry.option_names(Judging)
    options = {key: value for key, value in table.items() if key not in own}
    sensor, judging = heading.sensor.lower(), registry.build("[[camera]]", Judging, table)
    driver, supervision = registry.configure(heading.sensor, options, also_known=own)
    return CameraSettings(heading.name or sensor, sensor, driver, supervision, judging)
