import base64
import re
import shutil
from contextlib import closing
from datetime import UTC, datetime
from itertools import pairwise
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from matplotlib.colors import to_rgb

from edgepad.model import BUNDLED
from edgepad_tools.charts import add_legend, new_chart, render
from edgepad_tools.evaluate import plots
from edgepad_tools.metrics import measure
from tests.browser import Browser
from tests.rig import wait_for

MARKUP = "<b id=x>$\\frac$"
# Each number in a table that is broken over lines, or that leaves its cell or the screen.
DAMAGED_NUMBERS = r"""
[...document.querySelectorAll('.value, .detail')].flatMap(span => {
  const cell = span.closest('td').getBoundingClientRect(), range = new Range();
  return [...span.textContent.matchAll(/\d[\d.,%]*/g)].filter(({0: text, index}) => {
    range.setStart(span.firstChild, index);
    range.setEnd(span.firstChild, index + text.length);
    const lines = range.getClientRects();
    return lines.length != 1 || lines[0].right > Math.min(cell.right, screen.width);
  }).map(found => found[0]);
})"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium = shutil.which("chromium") or pytest.skip("needs chromium")
    with closing(Browser(chromium, tmp_path_factory.mktemp("profile"))) as browser:
        yield browser


@pytest.fixture
def report(evaluate, tmp_path):
    def report(*arguments):
        evaluate(*arguments, "--report", tmp_path / "report.html")
        return tmp_path / "report.html"

    return report


def show(browser, page, width=1280):
    size = {"width": width, "screenWidth": width, "height": 800, "screenHeight": 800}
    browser.call("Emulation.setDeviceMetricsOverride", **size, deviceScaleFactor=1, mobile=False)
    browser.call("Emulation.setScrollbarsHidden", hidden=True)
    browser.call("Page.navigate", url=page.as_uri())
    loaded = [page.as_uri(), "complete"]
    wait_for(lambda: browser.evaluate("[location.href, document.readyState]") == loaded)


def svg_of(source):
    return base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")).decode()


def test_the_page_in_a_browser(write, report, browser):
    rows = (
        f"{MARKUP}.png,spoof,0.1,{MARKUP}\nb.png,spoof,0.9,print\nc.png,live,,\nd.png,live,0.2,\n"
    )
    show(browser, report("--scores", write("a.csv", "name,label,score,type\n" + rows)))
    dom = browser.each("html", "outerHTML")[0]
    assert "&lt;b id=x&gt;$\\frac$.png" in dom and "<b " not in dom
    assert re.search(r"c\.png.*no response", dom) and "b.png" not in dom
    sources = re.findall(r'(?:src|href)="([^"]*)"', dom)
    assert len(sources) == 5
    for source in sources:
        assert ElementTree.fromstring(svg_of(source)).tag.endswith("svg")


@pytest.mark.parametrize("systems", [1, 6])
def test_the_page_fits_a_phone_and_a_desk(systems, write, report, browser):
    rng, files = np.random.default_rng(0), []
    for system in range(systems):
        rows = (f"{at}.png,{at % 2},p{at % 30},{rng.beta(2 + at % 2, 2)}\n" for at in range(2400))
        name = f"lab{system}/{'a_long_folder_name' * 3}/Scores.csv"
        files.append(write(name, "path,label,subject,score\n" + "".join(rows)))
    page = report("--scores", *files)
    for width in (320, 1280):
        show(browser, page, width)
        assert browser.each("html", "scrollWidth") == [width]
        assert len(browser.each(".value")) > 25 * systems
        assert browser.evaluate(DAMAGED_NUMBERS) == []
        charts = zip(browser.each(".chart", "src"), browser.each(".chart", "width"), strict=True)
        for source, shown in charts:
            svg = svg_of(source)
            # matplotlib draws each text as outlines 100 units high, scaled to its size.
            smallest = 100 * min(map(float, re.findall(r"scale\(([\d.]+) -", svg)))
            assert smallest * shown / float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1]) >= 10
    labels = browser.each(".pair li")
    assert [sum(str(file) in label for label in labels) for file in files] == [1] * systems


def test_the_page_says_what_was_measured(eyes, write, report, detector):
    listing = write("list.csv", "train,Live,live/0.png\ntest,Live,live/blank.png\n")
    before = datetime.now(UTC)
    text = report(listing, "--root", eyes, "--model", BUNDLED).read_text()
    facts = dict(re.findall(r"<dt>(.*)</dt><dd>(.*)</dd>", text))
    assert (facts["Set"], facts["Split"]) == (str(listing), "test")
    assert facts["Made"][:10] in {f"{day:%Y-%m-%d}" for day in (before, datetime.now(UTC))}
    assert str(BUNDLED) in facts["System"]
    reason = detector.check(eyes / "live/blank.png").reason
    assert re.search(rf"blank\.png.*no response.*>{reason}<", text)


def test_an_error_list_says_where_it_stops_and_gives_lines(write, report):
    rows = "Run 4\n\ntruth,score\n0,0.1\n" + "1,0.4\n" * 19 + "1,0.2\n"
    text = report("--scores", write("a.csv", rows)).read_text()
    assert "Attacks accepted: the worst 12 of 20" in text and "Live frames rejected: none" in text
    assert re.findall(r"<td>line (\d+)", text) == ["24", *map(str, range(5, 16))]


@pytest.mark.parametrize("asked", [False, True])
def test_pictures_only_when_asked(asked, eyes, report):
    page = report(eyes, *["--pictures"] * asked)
    assert "blank.png" in page.read_text()
    assert ("image/jpeg" in page.read_text()) is asked
    assert page.stat().st_mode & 0o777 == (0o600 if asked else 0o644)


def test_one_class_with_no_responses(write, report):
    text = report("--scores", write("a.csv", "0,-1,live\n")).read_text()
    assert "There are no attacks" in text and "Attacks accepted" not in text


def test_no_scores_draw_no_charts(write, report):
    text = report("--scores", write("a.csv", "0,-1,live\n1,-1,print\n1,-1,lens\n")).read_text()
    assert "No frame got a score" in text and "<img" not in text


def test_curves_show_what_the_table_says_of_tied_scores():
    live, attacks = np.array([0.1] * 98 + [0.9] * 2), np.array([0.1] * 10 + [0.9] * 90)
    figures = measure([0] * 100 + [1] * 100, [*live, *attacks], None, None, 0.5, [0.01], [0.05])
    assert (figures.tdr_at_fdr[0].rate.value, figures.bpcer_at_apcer[0].rate.value) == (0, 1)

    def heights(chart, x):
        """Where the drawn lines cross the upright at `x`."""
        paths = (line.get_path().vertices for line in chart.axes[0].lines)
        pieces = (piece for path in paths for piece in pairwise(path))
        return {y for a, b in pieces if min(a[0], b[0]) < x < max(a[0], b[0]) for y in (a[1], b[1])}

    curves = [plots.Curve.of("tied", live, attacks, 0.5)]
    assert heights(plots.roc(curves), 1) == {0}
    det = plots.det(curves)
    five_percent = -1.645
    assert heights(det, five_percent) == {det.axes[0].get_ylim()[1]}


@pytest.mark.parametrize("draw", [plots.roc, plots.det])
def test_curves_that_coincide_all_show(draw):
    scores = np.linspace(0, 0.7, 20)
    # Their dots are in a corner, which is cut off.
    png = render(draw([plots.Curve.of("same", scores, scores + 0.3, 2)] * 6), "png")
    pixels = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)[:380, :, ::-1] / 255
    for colour in plots.COLOURS[:6]:
        assert (abs(pixels - to_rgb(colour)).max(axis=2) < 0.02).sum() > 100


def test_names_that_end_alike_get_their_own_labels():
    axes = new_chart(4, 3).subplots()
    add_legend(axes, axes.plot([[1, 2]]), [f"{lab}/{'x' * 50}" for lab in "ab"])
    assert len({text.get_text() for text in axes.get_legend().get_texts()}) == 2
