"""One verdict for each person at a camera: python camera_loop.py SENSOR [OPTION=VALUE ...]"""

import sys
from collections import defaultdict

from edgepad import Detector
from edgepad.cameras import Fault, Feed
from edgepad.presentations import Presentations

detector, presentations = Detector(), Presentations()
streams = defaultdict(detector.stream)

with Feed.open(sys.argv[1], dict(option.split("=", 1) for option in sys.argv[2:])) as feed:
    while True:
        item = feed.next(timeout=0.25)
        if item is None:
            settled = presentations.add([])
        elif isinstance(item, Fault):
            settled = presentations.add([item.to_decision()])
        elif item.end:
            break
        else:
            decisions = [(detector if item.still else streams[f.eye]).check(f) for f in item.frames]
            settled = presentations.add(decisions, item.frames[0].captured_at, still=item.still)
        for presentation in settled:
            print("open" if presentation.is_live else "stay shut", flush=True)
