"""A door that opens only if the eye that was matched is the eye that edgepad judged.

python matched_door.py PORT TOKEN_FILE CAMERA ENROLLED_IMAGE
"""

import hashlib
import json
import math
import sys
import time
from pathlib import Path
from typing import NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

import cv2
import numpy as np

from edgepad import Detector


class Match(NamedTuple):
    """The digest and the circle are of what the matcher itself looked at."""

    is_enrolled: bool
    sha256: str
    iris: dict


class Matcher:
    """A stand-in, too crude to tell real people apart. Put your own matcher in its place."""

    def __init__(self, enrolled_image):
        pixels = cv2.imread(str(enrolled_image), cv2.IMREAD_GRAYSCALE)
        self._enrolled = self._code(pixels, *Detector().check(pixels).iris)

    def match(self, png, iris):
        pixels = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)
        distance = np.mean(self._code(pixels, **iris) != self._enrolled)
        return Match(distance < 0.3, hashlib.sha256(pixels).hexdigest(), iris)

    @staticmethod
    def _code(pixels, x, y, r):
        ring = cv2.warpPolar(pixels, (64, 256), (x, y), r, cv2.INTER_LINEAR)[:, 32:60]
        ring = cv2.GaussianBlur(ring.astype(np.float32), (0, 0), 2)
        return ring > np.roll(ring, 4, axis=0)


class Door:
    def __init__(self, camera):
        self._camera = camera
        self._used = {}

    def decide(self, presentation, match):
        """Says "open", or why it stays shut."""
        now = time.time()
        self._used = {id: expiry for id, expiry in self._used.items() if expiry > now}
        if presentation["verdict"] != "live":
            return "shut: not live"
        if presentation["camera"] != self._camera:
            return "shut: another door's verdict"
        if now >= presentation["expires_at"]:
            return "shut: expired"
        if presentation["id"] in self._used:
            return "shut: verdict used already"
        self._used[presentation["id"]] = presentation["expires_at"]
        if not any(is_same_eye(match, judged) for judged in presentation["judged"]):
            return "shut: the matched eye was not judged"
        return "open" if match.is_enrolled else "shut: not enrolled"


def is_same_eye(match, judged):
    """The digest names the picture, and the circle the eye in it."""
    ours, theirs = ([iris[key] for key in "xyr"] for iris in (match.iris, judged["iris"]))
    return match.sha256 == judged["sha256"] and math.dist(ours, theirs) < 0.35 * theirs[2]


def main(port, token_file, camera, enrolled_image):
    headers = {"Authorization": f"Bearer {Path(token_file).read_text().strip()}"}
    matcher, door, direct = Matcher(enrolled_image), Door(camera), build_opener(ProxyHandler({}))

    def get(path):
        return direct.open(Request(f"http://127.0.0.1:{port}{path}", headers=headers), timeout=60)

    with get("/v1/events") as events:
        print("ready", flush=True)
        for line in events:
            event = json.loads(line[6:]) if line.startswith(b"data: ") else {}
            if "verdict" not in event or event["camera"] != camera:
                continue
            if event["verdict"] != "live":
                print(f"shut: {event['reason'] or event['verdict']}", flush=True)
                continue
            try:
                with get(f"/v1/presentations/{event['id']}/frame") as frame:
                    match = matcher.match(frame.read(), event["judged"][0]["iris"])
            except OSError as error:
                print(f"shut: no frame ({error})", flush=True)
            else:
                print(door.decide(event, match), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 5 else sys.exit(__doc__)
