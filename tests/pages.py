"""Reads the code that the Markdown pages show, so that tests can run it."""

import re
import shlex
from pathlib import Path


def blocks(page, language):
    """`page` is a path from the top of the repository."""
    text = (Path(__file__).parents[1] / page).read_text()
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found, f"{page} shows no {language}"
    return found


def commands(page):
    """The words of each shell command."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]
