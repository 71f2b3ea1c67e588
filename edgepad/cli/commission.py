"""`edgepad commission`: leads an installer through a daemon's commissioning of one camera."""

import argparse
import json
import os
import select
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from edgepad.cli.client import add_socket_option, ask
from edgepad.errors import EdgepadError
from edgepad.text import for_terminal

_POLL_S = 0.2
_ROUTE = "/v1/commissioning"
_MARKS = {True: "ok", False: "FAIL", None: ""}

View = dict[str, Any]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("camera", help="a camera or door of the daemon")
    add_socket_option(parser)
    parser.add_argument(
        "--attacks",
        type=int,
        metavar="N",
        help="wait for no key: take the honest looks, and then N attacks",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.epilog = "Exit status: 0 pass; 1 fail; 2 an error."


def run(args: argparse.Namespace) -> int:
    if args.attacks is not None and not 0 <= args.attacks <= 1000:
        raise EdgepadError(f"--attacks is {args.attacks}; give 0 to 1,000")
    guide = _Guide(args)
    if guide.view()["commissioning"]:
        _say("Going on with the commissioning that is open at this camera.")
    try:
        guide.take_looks()
    except KeyboardInterrupt:
        with suppress(EdgepadError):
            ask(args.socket, "DELETE", _ROUTE, camera=args.camera)
        raise
    report = guide.go_to("finish")
    print(json.dumps(report) if args.json else "\n".join(map(for_terminal, _lines(report))))
    return 0 if report["passed"] else 1


class _Guide:
    def __init__(self, args: argparse.Namespace) -> None:
        self._socket, self._camera, self._attacks = args.socket, args.camera, args.attacks

    def view(self) -> View:
        status = ask(self._socket, "GET", "/v1/status")
        views = {view["camera"]: view for view in status["cameras"] + status["doors"]}
        if self._camera not in views:
            known = f"choose from {', '.join(views)}" if views else "configure one"
            raise EdgepadError(f"the daemon has no camera or door '{self._camera}'; {known}")
        return views[self._camera]

    def go_to(self, step: str) -> Any:
        return ask(self._socket, "POST", _ROUTE, camera=self._camera, step=step)

    def take_looks(self) -> None:
        if self._attacks is None:
            self._step("aim", "Aim and focus the camera until the picture is good. Then Enter.")
        honest = "Have people look into the camera, and away between looks."
        self._step("honest", honest, lambda trial: trial["honest"]["looks"] >= trial["needed"])
        attacks = "Show each attack, and take it away between tries. Keep real eyes out of view."
        if self._attacks is None:
            self._step("aim", "Send the people away, and fetch any attacks at hand. Then Enter.")
            self._step("attacks", f"{attacks} Enter finishes.")
        elif self._attacks:
            self._step("attacks", attacks, lambda t: t["attacks"]["looks"] >= self._attacks)

    def _step(self, step: str, words: str, is_done: Callable[[View], bool] | None = None) -> None:
        self.go_to(step)
        _say(words)
        told = None
        while True:
            view = self.view()
            if (trial := view["commissioning"]) is None:
                raise EdgepadError(
                    "the commissioning was ended elsewhere, by a reload or after an hour; "
                    "begin again"
                )
            if (progress := _progress(view, step)) != told:
                _say(f"  {(told := progress)}")
            if is_done and is_done(trial):
                return
            if self._attacks is not None:
                time.sleep(_POLL_S)
            elif _enter_is_pressed():
                return


def _enter_is_pressed() -> bool:
    if not select.select([sys.stdin], [], [], _POLL_S)[0]:
        return False
    # Unbuffered, so that `select` sees the next line too.
    if not (key := os.read(sys.stdin.fileno(), 1)):
        raise EdgepadError("the input has ended; with no keyboard, give --attacks N, or 0")
    return key == b"\n"


def _progress(view: View, step: str) -> str:
    headline, trial = view["headline"], view["commissioning"]
    now = ": ".join(filter(None, (headline["text"], headline["detail"], headline["advice"])))
    if step == "aim":
        return f"{now}; picture: {view['quality'] or 'good'}" if view["eyes"] else now
    needed = f" of {trial['needed']}" * (step == "honest")
    return f"{trial[step]['looks']}{needed} taken. {now}"


def _lines(report: View) -> list[str]:
    outcome = "PASS; its baseline is stored" if report["passed"] else "FAIL"
    return [
        f"{report['camera']}: {outcome}",
        f"{'':5}{report['model']}, spoof at {report['threshold']:g} and above",
        *(f"{_MARKS[finding['passed']]:5}{finding['text']}" for finding in report["findings"]),
        *(f"- {advice}" for advice in report["advice"]),
    ]


def _say(text: str) -> None:
    print(for_terminal(text), file=sys.stderr)
