"""`edgepad bench speed`, on real frames of cameras that the model never learnt from."""

from collections.abc import Iterator

from benchmarks import real_frames
from benchmarks.accuracy import is_of_a_new_camera
from edgepad_tools.bench import Figure
from edgepad_tools.bench.speed import time_frames
from edgepad_tools.eyes import read_named


def measure(quick: bool) -> Iterator[Figure]:
    field, wild = ([s for s in real_frames(split) if s.is_live] for split in ("field", "wild"))
    frames = [read_named(sample.path) for sample in field + wild if is_of_a_new_camera(sample)]
    plain = [frame for frame in frames if frame.shape == (480, 640)]
    yield from time_frames(plain, quick, [read_named(sample.path) for sample in wild])
