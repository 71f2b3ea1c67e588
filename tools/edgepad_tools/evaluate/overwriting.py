"""A result may replace an earlier result of its own kind, and no other file."""

from pathlib import Path

from edgepad.errors import EdgepadError
from edgepad_tools.evaluate.score_files import is_score_file

_REPORT_TITLE = b"<title>Iris presentation attack detection: evaluation</title>"


def check_report_path(path: Path) -> None:
    if _has_content(path):
        with open(path, "rb") as file:
            if _REPORT_TITLE not in file.read(1024):
                raise _refusal(path, "report")


def check_scores_path(path: Path) -> None:
    if _has_content(path) and not is_score_file(path):
        raise _refusal(path, "score file")


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _refusal(path: Path, kind: str) -> EdgepadError:
    return EdgepadError(f"{path} exists and is not a {kind}; name another file, or remove that one")
