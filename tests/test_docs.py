"""Runs what the README and the page on training show, and follows every page's links."""

import re
import shlex

import pytest

from edgepad.cli import main
from tests.pages import blocks, commands


def test_the_readme_example(repo, monkeypatch, capsys):
    monkeypatch.chdir(repo)
    exec(*blocks("README.md", "python"), {})
    assert capsys.readouterr().out == "open the door\n"


def test_the_readme_commands(repo, monkeypatch, capsys):
    monkeypatch.chdir(repo)
    shown = commands("README.md")
    offline = [words[1:] for words in shown if "samples" in words]
    assert [main(words) for words in offline] == [0, 0]
    targets = {words[1] for words in shown if words[0] == "make"}
    assert targets <= set(re.findall(r"(?m)^(\w+):", (repo / "Makefile").read_text()))


def test_links_lead_somewhere(repo):
    pages = [*repo.glob("*.md"), *repo.glob("docs/*.md"), *repo.glob("*/README.md")]
    for page in pages:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in slugs, (page.name, file, anchor)


def test_the_training_commands(drawn_set, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    # Two steps from scratch leave every score near 0.5, where int8 flips verdicts.
    monkeypatch.setattr("edgepad_tools.packaging.quantize.MAX_DISAGREEMENT", 1)
    (tmp_path / "my-set").symlink_to(drawn_set)
    for line in blocks("docs/models.md", "sh")[0].splitlines():
        _, command, *words = shlex.split(line)
        brief = ["--steps", "2", "--start", "scratch"] if command == "train" else []
        assert main([command, *brief, *words, "--backend", "onnx"]) == 0
    assert len(list(tmp_path.glob("my-*/model.json"))) == 3
