"""Fuzzes a parser of untrusted bytes with atheris. Only `ImageError` may come out.

python tests/cameras/fuzz.py record|pushed|sbi -max_total_time=60 [FOLDER OF EXAMPLES]
"""

import sys
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["edgepad", "edgepad_drivers"]):
    from edgepad.cameras import CameraError
    from edgepad.cameras.records import read_record
    from edgepad.errors import ImageError
    from edgepad.images import read_picture
    from edgepad_drivers.pushed import read_message
    from edgepad_drivers.sbi import read_reply

PARSERS = {
    # The true length is filled in, or nearly every input would stop at that check.
    "record": lambda data: read_record(data[:8] + max(12, len(data)).to_bytes(4) + data[12:]),
    "pushed": lambda data: getattr(read_message(data, 0), "frames", ()),
    "sbi": lambda data: read_reply(data, "1"),
}


def main():
    parse = PARSERS[sys.argv.pop(1)]

    def one_input(data):
        with suppress(ImageError, CameraError):
            for frame in parse(data):
                pixels = read_picture(frame.image, frame.bit_depth).pixels
                assert (pixels.ndim, pixels.dtype, pixels.flags.c_contiguous) == (2, "uint8", True)

    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
