"""Keeps OpenCV's and FFmpeg's own warnings off stderr. Ours come once, and name the file."""

import os
from typing import Any

import cv2

_SILENT = 0


def quieten() -> None:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    logging: Any = getattr(cv2.utils, "logging", cv2)  # OpenCV 5 moved it.
    logging.setLogLevel(_SILENT)
