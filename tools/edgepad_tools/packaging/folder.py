"""Writes model folders: networks with their hashes and known answers, and `model.json`."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from edgepad.backends import Runtime
from edgepad.model import (
    FORMAT_VERSION,
    SPEC_FILE,
    Backend,
    File,
    Input,
    ModelFolder,
    ModelSpec,
    NetworkFile,
    NetworkSpec,
    Provenance,
)
from edgepad.model_formats import split_heads
from edgepad.network import Network

HEADS_FILE = "heads.msgpack"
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
    weights: bytes | None = None,
    **graphs: Sequence[Graph],
) -> None:
    """Fill a draft from `edgepad.files.new_folder`. `weights` are a new classifier's float ones.

    `graphs` are by network: locator, inspector, classifier, opinion. Any other that `spec` has
    is copied from `source`.
    """

    def written(stem: str, network: NetworkSpec) -> NetworkSpec:
        if graphs.get(stem):
            return _write_network(folder, stem, network.input, graphs[stem])
        for file in network.files.values():
            (folder / file.name).write_bytes(source.read(file))
        return network

    second = spec.opinion
    spec = replace(
        spec,
        format=FORMAT_VERSION,
        locator=written("locator", spec.locator),
        inspector=spec.inspector and written("inspector", spec.inspector),
        classifier=written("classifier", spec.classifier),
        opinion=second and replace(second, network=written("opinion", second.network)),
    )
    weights = weights if graphs.get("classifier") else _stored_weights(source)
    provenance = spec.provenance and Provenance(spec.provenance.architecture)
    if provenance and weights:
        (folder / WEIGHTS_FILE).write_bytes(weights)
        provenance = replace(provenance, weights=WEIGHTS_FILE)
    write_spec(folder, replace(spec, provenance=provenance))


def descended(spec: ModelSpec, source: ModelFolder | None, step: str, *terms: str) -> ModelSpec:
    """Record a step in the making of a model, after those of the `source` that it draws on."""
    lineage, inherited = (source.spec.lineage, source.spec.terms) if source else ((), ())
    if source and not lineage:
        lineage, inherited = (source.identity,), (f"those of {source.identity}",)
    return replace(spec, lineage=(*lineage, step), terms=tuple(dict.fromkeys(inherited + terms)))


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


def write_spec(folder: Path, spec: ModelSpec) -> None:
    """One line for each top-level key: readable, without a line for each number."""
    fields = msgspec.to_builtins(spec)
    heads = split_heads(fields)
    (folder / HEADS_FILE).write_bytes(heads)
    fields["heads"] = File(HEADS_FILE, hashlib.sha256(heads).hexdigest())
    lines = (
        b'  "%s": %s' % (key.encode(), msgspec.json.format(msgspec.json.encode(value), indent=0))
        for key, value in fields.items()
    )
    (folder / SPEC_FILE).write_bytes(b"{\n" + b",\n".join(lines) + b"\n}\n")
