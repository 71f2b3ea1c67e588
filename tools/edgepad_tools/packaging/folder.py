"""Writes model folders: networks with their hashes and known answers, and `model.json`."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from edgepad.backends import Runtime
from edgepad.model import (
    SPEC_FILE,
    Backend,
    Input,
    ModelFolder,
    ModelSpec,
    NetworkFile,
    NetworkSpec,
)
from edgepad.network import Network


class Graph(NamedTuple):
    """A network as its runtime loads it."""

    backend: Backend
    content: bytes
    layout: Literal["NCHW", "NHWC"]

    def open(self, spec: Input) -> Network:
        return Network(Runtime(self.backend).open(self.content), spec, self.layout)


def write_network(folder: Path, stem: str, spec: Input, graphs: list[Graph]) -> NetworkSpec:
    """`folder` is a draft from `edgepad.files.new_folder`."""
    files = {}
    for graph in graphs:
        name = f"{stem}.{graph.backend}"
        answer = tuple(float(f"{value:.4g}") for value in graph.open(spec).known_answer())
        (folder / name).write_bytes(graph.content)
        digest = hashlib.sha256(graph.content).hexdigest()
        files[graph.backend] = NetworkFile(name, digest, graph.layout, answer)
    return NetworkSpec(spec, files)


def copy_network(folder: Path, source: ModelFolder, spec: NetworkSpec) -> NetworkSpec:
    """Take a network over from another model folder, such as the bundled locator."""
    for file in spec.files.values():
        (folder / file.name).write_bytes(source.read(file))
    return spec


def copy_weights(folder: Path, source: ModelFolder) -> None:
    """Take over the float weights, where the source has them."""
    for path in source.path.glob("*.safetensors"):
        shutil.copyfile(path, folder / path.name)


def write_spec(folder: Path, spec: ModelSpec) -> None:
    """One line for each top-level key: readable, without a line for each number."""
    fields: Mapping[str, object] = msgspec.to_builtins(spec)
    lines = (
        b'  "%s": %s' % (key.encode(), msgspec.json.format(msgspec.json.encode(value), indent=0))
        for key, value in fields.items()
    )
    (folder / SPEC_FILE).write_bytes(b"{\n" + b",\n".join(lines) + b"\n}\n")
