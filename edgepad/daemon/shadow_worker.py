"""The process in which the shadow model runs. Its standard input is a socket to the daemon."""

import os
import pickle
import socket
from contextlib import suppress

from edgepad.detector import Detector
from edgepad.errors import EdgepadError

_LOWEST_PRIORITY = 19


def main() -> None:
    with suppress(EOFError, OSError), socket.socket(fileno=0).makefile("rwb") as daemon:

        def answer(message: object) -> None:
            pickle.dump(message, daemon)
            daemon.flush()

        path, backend, threshold = pickle.load(daemon)
        try:
            detector = Detector(path, backend=backend, threshold=threshold)
        except EdgepadError as error:
            answer(error)
            return
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, 0, _LOWEST_PRIORITY)
        answer((detector.model, detector.threshold))
        while True:
            answer([detector.check(frame) for frame in pickle.load(daemon)])


if __name__ == "__main__":
    main()
