"""What a driver implements, and what it gives."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, runtime_checkable

from edgepad.decision import Decision, Reason, Verdict
from edgepad.errors import EdgepadError
from edgepad.frame import Frame
from edgepad.mounting import Mounting

if TYPE_CHECKING:
    from edgepad.presentations import Presentation

# Takes a still's verdict back to whoever sent it. It must not block.
Reply = Callable[["Presentation"], None]


@dataclass(frozen=True, slots=True)
class Capture:
    """The frames taken at one moment, one an eye."""

    frames: tuple[Frame, ...]
    # True: the camera's one picture of a person. False: one of many in a video stream.
    still: bool = False
    # The source has no more to give. Such a capture holds no frames.
    end: bool = False
    reply: Reply | None = field(default=None, compare=False)

    def mounted(self, mounting: Mounting) -> Self:
        if mounting.is_plain:
            return self
        return replace(self, frames=tuple(replace(f, mounting=mounting) for f in self.frames))

    def unreadable(self, error: Exception) -> Fault:
        first = self.frames[0]
        return Fault(FaultKind.UNREADABLE, str(error), first.source, first.ref, self.reply)

    def as_replayed(self) -> Self:
        return replace(self, frames=tuple(replace(f, replayed=True) for f in self.frames))


class FaultKind(StrEnum):
    ABSENT = "absent"
    DENIED = "denied"
    FAILED = "failed"
    HUNG = "hung"
    FROZEN = "frozen"
    DARK = "dark"
    # One bad file or message. The camera itself still works.
    UNREADABLE = "unreadable"


@dataclass(frozen=True, slots=True)
class Fault:
    kind: FaultKind
    # Names the cause and the fix.
    message: str
    source: str = ""
    # Those of the capture that could not be read.
    ref: str | None = None
    reply: Reply | None = field(default=None, compare=False)

    @property
    def is_lasting(self) -> bool:
        return self.kind is not FaultKind.UNREADABLE

    def to_decision(self, model: str = "") -> Decision:
        reason = Reason.CAMERA_FAULT if self.is_lasting else Reason.UNREADABLE
        return Decision(
            self.source,
            Verdict.UNDECIDED,
            reason=reason,
            model=model,
            detail=self.message,
            ref=self.ref,
        )


class CameraError(EdgepadError):
    """The connection to a camera is lost, or cannot be made."""

    def __init__(self, message: str, kind: FaultKind = FaultKind.FAILED) -> None:
        super().__init__(message)
        self.kind = kind


class Finding(NamedTuple):
    """A line of `edgepad doctor`."""

    text: str
    failed: bool = False


Captures = Generator[Capture | Fault | None]


class Camera(Protocol):
    """A driver: a dataclass whose fields are its options, named in the entry-point group
    `edgepad.cameras`. Making one checks the options (raise `ValueError`) and opens nothing."""

    def captures(self) -> Captures:
        """Connect, yield what the camera gives, and free everything in `finally`.

        Yield None at least every half second while the camera is well but has no picture. Yield
        a `Fault` for one bad input (`UNREADABLE`), or for a fault that reconnecting would not mend.
        Raise `CameraError` when the connection is lost: `Feed` calls this again. Return when the
        source has ended. Leave `Frame.source` empty to get the feed's name, and never yield a
        buffer that will be written again.
        """


@runtime_checkable
class Diagnosable(Protocol):
    """A driver that can tell `edgepad doctor` which of its devices are there, with no options."""

    @staticmethod
    def diagnose() -> Iterable[Finding]: ...
