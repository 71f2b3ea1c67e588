"""`edgepad doctor`: checks this machine, the model and the cameras, and says how to mend each."""

import argparse
import importlib.metadata
import platform
from collections.abc import Iterator
from pathlib import Path
from time import monotonic

from edgepad.cameras import Capture, Fault, Feed, FeedState, registry
from edgepad.cameras.camera import Diagnosable, Finding
from edgepad.cli import options
from edgepad.errors import EdgepadError
from edgepad.model import ModelFolder
from edgepad.text import for_terminal

EXIT_FAILED = 1

_LIBRARIES = ("numpy", "onnxruntime", "pillow", "msgspec", "ai-edge-litert", "pyusb", "pyserial")
_OPENCV = "opencv-python-headless"
_CV2_BUILDS = (_OPENCV, "opencv-python", "opencv-contrib-python", "opencv-contrib-python-headless")
_INT8_FEATURES = ("avx2", "avx_vnni", "avx512_vnni", "amx_int8", "asimddp", "i8mm")
# Long enough for the feed to tell a frozen, dark or silent camera.
_LOOK_S = 2.0


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_detector_options(parser)
    parser.add_argument("--sensor", metavar="NAME", help="also open this camera, and try it")
    options.add_sensor_option(parser)
    parser.epilog = "Exit status: 0 all is well; 1 a check failed; 2 bad arguments."


def run(args: argparse.Namespace) -> int:
    if args.option and not args.sensor:
        raise EdgepadError("--option goes only with --sensor; name the camera")
    if args.sensor:
        registry.configure(args.sensor, options.sensor_options(args))
    sections = {
        "libraries": _libraries(),
        "cpu": _cpu(),
        "model": _model(args),
        "cameras": _cameras(),
        "sensor": _sensor(args) if args.sensor else iter(()),
    }
    failed = False
    for section, findings in sections.items():
        for finding in findings:
            failed |= finding.failed
            status = "FAIL" if finding.failed else "ok"
            print(f"{status:<5}{section:<10} {for_terminal(finding.text)}", flush=True)
    return EXIT_FAILED if failed else 0


def _versions(names: tuple[str, ...]) -> dict[str, str]:
    found = {name: next(iter(importlib.metadata.distributions(name=name)), None) for name in names}
    return {name: package.version for name, package in found.items() if package}


def _libraries() -> Iterator[Finding]:
    builds = _versions(_CV2_BUILDS)
    versions = {"Python": platform.python_version(), **_versions(_LIBRARIES), **builds}
    yield Finding(", ".join(f"{name} {version}" for name, version in versions.items()))
    if len(builds) > 1:
        yield Finding(
            f"{' and '.join(builds)} overwrite each other's cv2; "
            f"run: pip uninstall {' '.join(builds)} && pip install {_OPENCV}",
            failed=True,
        )


def _cpu() -> Iterator[Finding]:
    info = Path("/proc/cpuinfo")
    if not info.exists():
        yield Finding(platform.machine())
        return
    words = set(info.read_text().split())
    features = " ".join(feature for feature in _INT8_FEATURES if feature in words)
    yield Finding(f"{platform.machine()}; int8 instructions: {features or 'none, so it is slower'}")


def _model(args: argparse.Namespace) -> Iterator[Finding]:
    try:
        model = options.open_detector(args).model
        yield Finding(f"{model} gives its known answer on {args.backend}")
        spec = ModelFolder.open(args.model).spec
        yield Finding(f"lineage: {'; then '.join(spec.lineage) or 'not recorded'}")
        yield Finding(f"terms: {'; and '.join(spec.terms) or 'not recorded'}")
    except EdgepadError as error:
        yield Finding(str(error), failed=True)


def _cameras() -> Iterator[Finding]:
    drivers = registry.installed_drivers()
    yield Finding(f"sensor names: {', '.join(sorted(drivers))}")
    for name, entry in sorted(drivers.items()):
        try:
            driver = entry.load()
            findings = list(driver.diagnose()) if isinstance(driver, Diagnosable) else []
        except Exception as error:  # One broken driver must not hide the rest.
            findings = [Finding(f"its driver fails ({error!r}); install it again", failed=True)]
        yield from (Finding(f"{name}: {text}", failed) for text, failed in findings)


def _sensor(args: argparse.Namespace) -> Iterator[Finding]:
    with Feed.open(args.sensor, options.sensor_options(args)) as feed:
        until = monotonic() + _LOOK_S
        while monotonic() < until:
            item = feed.next(0.1)
            if isinstance(item, Fault) and item.is_lasting:
                yield Finding(f"{feed.name}: {item.message}", failed=True)
                return
            if isinstance(item, Capture) and item.end:
                break
            if feed.state is FeedState.CONNECTING:
                until = monotonic() + _LOOK_S
        counts = feed.counts
        yield Finding(
            f"{feed.name} answers: {counts.captures} captures, {counts.dark} dark, "
            f"{counts.repeated} repeated, {counts.faults} unreadable",
            failed=counts.faults > counts.captures,
        )
