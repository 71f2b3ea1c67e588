import re

import cv2
import numpy as np
import pytest

from edgepad.cameras import Capture, FaultKind
from edgepad.cameras.recordings import Reader


@pytest.mark.parametrize("bad", [{1}, {7}, {7, 8, 9, 15}, {20}], ids=str)
def test_each_bad_frame_is_one_fault_and_the_rest_go_on(tmp_path, bad):
    path, fourcc = tmp_path / "a.avi", cv2.VideoWriter.fourcc(*"MJPG")
    video = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, fourcc, 30, (64, 48))
    for number in range(1, 21):
        video.write(np.full((48, 64, 3), 10 * number, np.uint8))
    video.release()
    content = bytearray(path.read_bytes())
    for number, jpeg in enumerate(re.finditer(rb"(?s)\xff\xd8.*?\xff\xd9", bytes(content)), 1):
        if number in bad:
            content[jpeg.start() : jpeg.end()] = bytes(len(jpeg[0]))
    path.write_bytes(content)

    seen = [
        (item.frames[0].source, round(item.frames[0].image.mean() / 10))
        if isinstance(item, Capture)
        else (item.source, item.kind)
        for item in Reader().captures(str(path))
    ]
    assert seen == [(f"{path}#{n}", FaultKind.UNREADABLE if n in bad else n) for n in range(1, 21)]
