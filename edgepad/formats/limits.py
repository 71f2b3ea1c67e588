"""What one file may cost. Headers are checked against these before anything is decoded."""

from dataclasses import dataclass

from edgepad.errors import ImageError

MAX_FILE_BYTES = 256 << 20
MAX_IMAGES = 64
MAX_PIXELS = 40_000_000
MAX_DECODING_BYTES = 240_000_000


@dataclass
class Budget:
    """`pixels` is for all the images of a file together, and `memory` for decoding any one."""

    pixels: int = MAX_PIXELS
    memory: int = MAX_DECODING_BYTES
    _spent: int = 0

    def spend(self, width: int, height: int, memory: int) -> None:
        check_size(width, height, self.pixels)
        self._spent += width * height
        if self._spent > self.pixels:
            raise ImageError(f"the file's images have over {self.pixels:,} pixels in all; split it")
        if memory > self.memory:
            raise ImageError(
                f"the {width}x{height} image would take {memory / 1e6:,.0f} MB to decode, and the "
                f"limit is {self.memory / 1e6:,.0f} MB; crop it, or save it as a grey PNG"
            )


def check_size(width: int, height: int, limit: int = MAX_PIXELS) -> None:
    if not 0 < width * height <= limit:
        raise ImageError(
            f"the frame is {width}x{height}; it must have 1 to {limit:,} pixels: "
            "crop it to the eye or scale it down"
        )


def check_count(images: int) -> None:
    if images > MAX_IMAGES:
        raise ImageError(f"the file has over {MAX_IMAGES} images; split it")
