"""The errors that edgepad raises. Each message names the cause and the fix."""

import importlib
from types import ModuleType


class EdgepadError(Exception):
    """Something that the user can mend; the command line prints it with no traceback."""


class ModelError(EdgepadError):
    """A model folder is missing, damaged, or gives wrong answers on this machine."""


class ImageError(EdgepadError):
    """The input is not a frame that edgepad can read."""


def missing_extra(package: str, extra: str) -> EdgepadError:
    return EdgepadError(
        f"{package} is not installed; it comes with the '{extra}' extra. "
        f"In the edgepad source folder, run: pip install '.[{extra}]'"
    )


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise missing_extra(error.name or module, extra) from error
