"""Writes model folders: networks with their hashes and known answers, and `model.json`."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from edgepad.backends import Runtime
from edgepad.model import (
    SPEC_FILE,
    Backend,
    Input,
    ModelFolder,
    ModelSpec,
    NetworkFile,
    NetworkSpec,
    Provenance,
)
from edgepad.network import Network

WEIGHTS_FILE = "classifier.safetensors"


class Graph(NamedTuple):
    """A network as its runtime loads it."""

    backend: Backend
    content: bytes
    layout: Literal["NCHW", "NHWC"]

    def open(self, spec: Input) -> Network:
        return Network(Runtime(self.backend).open(self.content), spec, self.layout)


def write_model(
    folder: Path,
    spec: ModelSpec,
    source: ModelFolder,
    *,
    locator: Sequence[Graph] = (),
    classifier: Sequence[Graph] = (),
    weights: bytes | None = None,
) -> None:
    """Fill a draft from `edgepad.files.new_folder`. A network with no graphs is `source`'s.

    The files that `spec` lists are ignored. `weights` are a new classifier's float ones.
    """
    networks = {}
    for stem, graphs in (("locator", locator), ("classifier", classifier)):
        if graphs:
            networks[stem] = _write_network(folder, stem, getattr(spec, stem).input, graphs)
        else:
            networks[stem] = getattr(source.spec, stem)
            for file in networks[stem].files.values():
                (folder / file.name).write_bytes(source.read(file))
    weights = weights if classifier else _stored_weights(source)
    provenance = spec.provenance and Provenance(spec.provenance.architecture)
    if provenance and weights:
        (folder / WEIGHTS_FILE).write_bytes(weights)
        provenance = replace(provenance, weights=WEIGHTS_FILE)
    _write_spec(folder, replace(spec, provenance=provenance, **networks))


def _write_network(folder: Path, stem: str, spec: Input, graphs: Sequence[Graph]) -> NetworkSpec:
    files = {}
    for graph in graphs:
        name = f"{stem}.{graph.backend}"
        answer = tuple(float(f"{value:.4g}") for value in graph.open(spec).known_answer())
        (folder / name).write_bytes(graph.content)
        digest = hashlib.sha256(graph.content).hexdigest()
        files[graph.backend] = NetworkFile(name, digest, graph.layout, answer)
    return NetworkSpec(spec, files)


def _stored_weights(source: ModelFolder) -> bytes | None:
    """A folder on a small board may have had them removed."""
    name = source.spec.provenance and source.spec.provenance.weights
    path = source.path / Path(name or "").name
    return path.read_bytes() if path.is_file() else None


def _write_spec(folder: Path, spec: ModelSpec) -> None:
    """One line for each top-level key: readable, without a line for each number."""
    fields: Mapping[str, object] = msgspec.to_builtins(spec)
    lines = (
        b'  "%s": %s' % (key.encode(), msgspec.json.format(msgspec.json.encode(value), indent=0))
        for key, value in fields.items()
    )
    (folder / SPEC_FILE).write_bytes(b"{\n" + b",\n".join(lines) + b"\n}\n")
