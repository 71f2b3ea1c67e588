import base64
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

MARKUP = "<b id=x>$\\frac$"


def test_the_page_in_a_browser(write, evaluate, tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("needs chromium")
    rows = (
        f"{MARKUP}.png,spoof,0.1,{MARKUP}\nb.png,spoof,0.9,print\nc.png,live,,\nd.png,live,0.2,\n"
    )
    page = tmp_path / "report.html"
    evaluate("--scores", write("a.csv", "name,label,score,type\n" + rows), "--report", page)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--dump-dom",
    ] + ["--no-sandbox"] * (os.geteuid() == 0)
    command = [chromium, *flags, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=300).stdout
    assert "&lt;b id=x&gt;$\\frac$.png" in dom and "<b " not in dom
    assert re.search(r"c\.png.*no response", dom) and "b.png" not in dom
    sources = re.findall(r'(?:src|href)="([^"]*)"', dom)
    assert len(sources) == 3
    for source in sources:
        chart = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))
        assert ElementTree.fromstring(chart).tag.endswith("svg")


@pytest.mark.parametrize("asked", [False, True])
def test_pictures_only_when_asked(asked, eyes, evaluate, tmp_path):
    page = tmp_path / "report.html"
    evaluate(eyes, "--report", page, *["--pictures"] * asked)
    assert "blank.png" in page.read_text()
    assert ("image/jpeg" in page.read_text()) is asked
    assert page.stat().st_mode & 0o777 == (0o600 if asked else 0o644)


def test_one_class_with_no_responses(write, evaluate, tmp_path):
    evaluate("--scores", write("a.csv", "0,-1,live\n"), "--report", tmp_path / "report.html")
    assert "There are no attacks" in (tmp_path / "report.html").read_text()
