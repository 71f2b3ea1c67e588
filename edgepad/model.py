"""The model folder: `model.json`, and the networks that it describes."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

import edgepad_models
from edgepad.decision import Reason
from edgepad.errors import ModelError
from edgepad.model_formats import as_format_1, from_format_1, join_heads

FORMAT_VERSION = 2
SPEC_FILE = "model.json"
MAX_SPEC_BYTES = 16 << 20
BUNDLED = Path(edgepad_models.__file__).with_name("default")

Backend = Literal["onnx", "tflite"]
BACKENDS: tuple[Backend, ...] = ("onnx", "tflite")

Side = Annotated[int, Meta(ge=1, le=2048)]
Chance = Annotated[float, Meta(gt=0, lt=1)]
Positive = Annotated[float, Meta(gt=0)]


class Strict(Struct, frozen=True, forbid_unknown_fields=True):
    """A mistyped key is an error, not a silent default."""


class File(Strict, frozen=True):
    name: Annotated[str, Meta(pattern=r"^[^/\\\x00]+$")]
    sha256: str


class NetworkFile(File, frozen=True):
    layout: Literal["NCHW", "NHWC"]
    # Every output for `known_input`, flattened and joined; checked at each load.
    known_answer: tuple[float, ...]


class Input(Strict, frozen=True):
    """Channel `c` is fed `(pixel - mean[c]) / std[c]`, with pixels from 0 to 255."""

    width: Side
    height: Side
    mean: Annotated[tuple[float, ...], Meta(min_length=1, max_length=4)]
    std: tuple[Positive, ...]

    def __post_init__(self) -> None:
        if len(self.mean) != len(self.std):
            raise ValueError("mean and std must both have one value a channel")


class NetworkSpec(Strict, frozen=True):
    input: Input
    files: dict[Backend, NetworkFile]


class Crop(Strict, frozen=True):
    """The box is `radii * r + extra_pixels` each way from the iris centre, or the whole frame."""

    region: Literal["iris", "frame"]
    radii: Annotated[float, Meta(ge=0.25, le=8)]
    extra_pixels: Annotated[int, Meta(ge=0, le=512)]
    # `pillow`: whole-pixel box, black outside the frame, antialiased. As D-NetPAD and LivDet.
    resize: Literal["linear", "pillow"]
    # If set, a darker crop is brightened until its middle has this mean grey.
    level: Annotated[float, Meta(gt=0, le=255)] | None = None


class Score(Strict, frozen=True):
    """`softmax`: 1 - P(live). Otherwise, with v = `scale * output[index] + offset`:
    `sigmoid` is sigmoid(v) and `linear` is v clipped to 0..1."""

    rule: Literal["softmax", "sigmoid", "linear"]
    index: Annotated[int, Meta(ge=0)] = 0
    scale: float = 1.0
    offset: float = 0.0


class Linear(Strict, frozen=True):
    """`weights` has a row for each output and a column for each of the network's features."""

    weights: tuple[tuple[float, ...], ...]
    bias: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.weights) != len(self.bias) or len(set(map(len, self.weights))) != 1:
            raise ValueError("weights must have one row for each bias, all of one length")


class Head(Linear, frozen=True):
    """The last layer, a row a class. Kept outside the network, to be refitted without torch."""

    # Its first two rows estimate blur and noise.
    view: Linear | None = None
    # Maps living eyes into the unit ball. What lands outside it is an attack of unknown kind.
    novelty: Linear | None = None


class Gates(Strict, frozen=True):
    """Limits past which a frame is undecided; docs/models.md explains each."""

    min_presence: Chance
    min_radius: float
    min_in_frame: float
    min_brightness: float
    max_brightness: float
    min_usable_area: float
    max_blur: float
    max_noise: float
    min_sharpness: float
    max_clipped: float
    max_haze: float
    # A hazier eye is never `live`, though its score may accuse: a smooth print looks just so.
    max_live_haze: float
    max_gaze: float
    max_tilt: float
    max_paint: float
    # The smallest iris that the locator finds, in the pixels of its own input.
    min_scanned_radius: Annotated[float, Meta(ge=1)]
    # The score from which a frame is `spoof` in spite of a fault. Other faults allow no score.
    accuse_from: dict[Reason, float]


class Opinion(Strict, frozen=True):
    """A second classifier, for eyes that the first does not find clearly alive."""

    network: NetworkSpec
    crop: Crop
    head: Head
    from_score: float
    from_oddness: float

    def is_asked(self, score: float, oddness: float) -> bool:
        return score >= self.from_score or oddness >= self.from_oddness


class Provenance(Strict, frozen=True):
    architecture: str
    # Float weights in safetensors form, for fine-tuning, export and explanation.
    weights: str | None = None


class ModelSpec(Strict, frozen=True, kw_only=True):
    format: int
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    threshold: Chance
    classes: tuple[str, ...]
    crop: Crop
    score: Score
    gates: Gates
    locator: NetworkSpec
    classifier: NetworkSpec
    inspector: NetworkSpec | None = None
    head: Head | None = None
    opinion: Opinion | None = None
    provenance: Provenance | None = None
    # How it was made, oldest step first; and every term of use that those steps brought.
    lineage: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.classes.count("live") != 1 or len(self.classes) < 2:
            raise ValueError("classes must name 'live' once, and at least one attack")

    @property
    def stages(self) -> list[ModelSpec]:
        """The classifier, and any second opinion, each described as a model of its own."""
        if not (second := self.opinion):
            return [self]
        alone = replace(self, opinion=None, provenance=None, score=Score("softmax"))
        return [self, replace(alone, classifier=second.network, crop=second.crop, head=second.head)]


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    spec: ModelSpec
    # Read once, so that a detector keeps working while its folder is being replaced.
    _contents: dict[NetworkFile, bytes] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def open(cls, path: str | os.PathLike[str] | None = None) -> ModelFolder:
        """Read the folder at `path`, or the bundled one."""
        folder = BUNDLED if path is None else Path(path)
        file = folder / SPEC_FILE
        try:
            if file.stat().st_size > MAX_SPEC_BYTES:
                raise ModelError(f"{file} is over {MAX_SPEC_BYTES >> 20} MB; export it again")
            text = file.read_text("utf-8-sig")
            fields = msgspec.json.decode(text, type=dict[str, Any])
            if (version := fields.get("format")) == 1:
                fields = from_format_1(fields)
            elif version != FORMAT_VERSION:
                raise ModelError(
                    f"{file} has format {version} and this edgepad reads formats 1 to "
                    f"{FORMAT_VERSION}; upgrade edgepad"
                )
            elif heads := msgspec.convert(fields.pop("heads", None), File | None):
                join_heads(fields, _read_checked(folder, heads))
            return cls(folder, msgspec.convert(fields, ModelSpec))
        except OSError as error:
            raise ModelError(
                f"cannot read {file} ({error.strerror}); give a model folder, "
                "or make one from a bare network with `edgepad import`"
            ) from error
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            raise ModelError(f"{file}: {error}; mend it (UTF-8 JSON) or export it again") from error

    @property
    def identity(self) -> str:
        """Name and content hash. The spec holds each network's hash, so this covers them too."""
        fields = msgspec.to_builtins(self.spec)
        described = as_format_1(fields) if self.spec.format == 1 else fields
        digest = hashlib.sha256(msgspec.json.encode(described, order="sorted")).hexdigest()
        return f"{self.spec.name}@{digest[:12]}"

    def read(self, file: NetworkFile) -> bytes:
        if file not in self._contents:
            self._contents[file] = _read_checked(self.path, file)
        return self._contents[file]


def _read_checked(folder: Path, file: File) -> bytes:
    path = folder / file.name
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read {path} ({error.strerror}); copy it again") from error
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise ModelError(f"{path} does not match its hash in {SPEC_FILE}; copy the folder again")
    return content
