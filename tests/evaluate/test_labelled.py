import contextlib
import csv
import io
import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgepad.cameras.recordings import walk
from edgepad.decision import Iris
from edgepad.errors import EdgepadError
from edgepad_tools import tables
from edgepad_tools.evaluate.score_files import read_scores
from edgepad_tools.labelled import Sample, read_labelled

CLEAN = """\
path,label,attack,sensor,subject,split,iris_x,iris_y,iris_r
live/é.png,live,,LG4000,p1,train,320.5,240,110
spoof/b.png,spoof,textured-lens,LG4000,p2,test,,,
"""
RESAVED = {
    "as is": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons, decimal comma": CLEAN.replace(",", ";").replace("320.5", "320,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "titles": "Site 3, March\nExport,,,\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "repeated header": CLEAN + CLEAN.partition("\n")[0],
    "short row": CLEAN.replace(",,,\n", "\n"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "typed": CLEAN.replace("textured-lens,LG4000", "Textured Lens.,lg4000")
    .replace("path,label", "File Name,LABEL")
    .replace(",live,", ",Bona Fide,")
    .replace("train", "Training")
    .replace("spoof/b.png", r"SPOOF\B.PNG"),
}


@pytest.fixture
def frames(write):
    return write("live/é.png"), write("spoof/b.png")


@pytest.mark.parametrize("form", RESAVED)
def test_a_list_as_people_save_it(form, frames, write, tmp_path):
    write("manifest.csv", RESAVED[form])
    assert read_labelled(tmp_path) == [
        Sample(frames[0], True, None, "LG4000", "p1", "train", Iris(320.5, 240, 110)),
        Sample(frames[1], False, "textured-lens", "LG4000", "p2", "test"),
    ]


def test_folders(write, tmp_path, caplog):
    for name in ("Live/p1/10.PNG", "Live/p1/2.png", "spoof/Textured Lens/x/a.bmp", "spoof/b.jpg"):
        write(name)
    for name in ("Live/._2.png", "Live/notes.txt", "unsorted/c.png", "test/live/d.png"):
        write(name)
    (tmp_path / "Live/loop").symlink_to(tmp_path / "Live")
    assert [(s.path.name, s.is_live, s.attack, s.split) for s in read_labelled(tmp_path)] == [
        ("2.png", True, None, None),
        ("10.PNG", True, None, None),
        ("b.jpg", False, None, None),
        ("a.bmp", False, "textured-lens", None),
        ("d.png", True, None, "test"),
    ]
    assert "unsorted" in caplog.text


def test_a_set_has_the_files_that_capture_reads(write, tmp_path):
    names = [".a.png", "b", "c.raw", "d.iso", "e.avi", "f.webp", "g.dat"]
    for name in (*names, "notes.txt", ".thumbnails/h.png"):
        write(f"live/{name}", b"\x89PNG" * (name != "notes.txt"))
    files = [str(sample.path) for sample in read_labelled(tmp_path)]
    assert files == list(walk(tmp_path)) == [str(tmp_path / "live" / name) for name in names]


def test_links_count_no_frame_twice(write, tmp_path):
    for name in ("set/live/b.png", "set/live/p/c.png", "pool/d.png", "pool/e.png", "set/.a/f.png"):
        write(name)
    links = {"a.png": "b.png", "latest": "p", "up": "..", "q1": "../../pool", "q2": "../../pool"}
    links |= {"o.png": "../../pool/d.png", "r.png": "../../pool/e.png", "s.png": "../.a/f.png"}
    for name, target in links.items():
        (tmp_path / "set/live" / name).symlink_to(target)
    (tmp_path / "set/real").symlink_to("live")
    once = ["b.png", "o.png", "p/c.png", "q1/e.png", "s.png"]
    files = [str(tmp_path / "set/live" / name) for name in once]
    assert [str(sample.path) for sample in read_labelled(tmp_path / "set")] == files
    assert list(walk(tmp_path / "set")) == files
    (tmp_path / "set/spoof").symlink_to("live/p")
    with pytest.raises(EdgepadError, match=r"c\.png is linked as both live and spoof"):
        read_labelled(tmp_path / "set")


@pytest.mark.parametrize("start", ["", "\\", "D:\\Data\\Iris\\", "/mnt/old/"])
@pytest.mark.parametrize(("extra", "iris"), [("", None), (",1,2,3", (1, 2, 3)), (",note", None)])
def test_dnetpad_lists(start, extra, iris, frames, write, tmp_path):
    text = f"train,Live,{start}live\\é.png{extra}\ntest,Spoof,{start}spoof\\b.png{extra}\n"
    samples = read_labelled(write("lists/a.csv", text), ["Test"], root=tmp_path)
    assert samples == [Sample(frames[1], False, split="test", iris=iris)]


def test_a_missing_file_is_not_taken_for_its_namesake(frames, write):
    write("c.png")
    listing = write("a.csv", "test,Live,D:\\live\\é.png\ntest,Spoof,D:\\spoof\\c.png\n")
    with pytest.raises(EdgepadError, match="line 2: there is no file"):
        read_labelled(listing)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\nspoof/b.png,1", "line 2: the label is '1'; write live or spoof"),
        ("path,label\nspoof/b.png,live\nspoof/b.png,spoof", "line 3: .* both live and spoof"),
        ("path,label,attack\nspoof/b.png,live,print", "a live frame has the attack"),
        ("image,file,label\na,b,live", "could each be the path"),
        ("path,label\nspoof/b,c.png,live", "line 2: 3 cells stand in 2 columns"),
        ('path,label,note\nspoof/b.png,spoof,"a\nlive/é.png,live,b', "line 2: .* quotes"),
        ("path,label,iris_x,iris_y,iris_r\nspoof/b.png,spoof,1,2,0", "not a circle"),
        ("path,attack\nspoof/b.png,print", "columns path and label"),
        ("path,label\n", "no labelled frames"),
        ("path,label\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_list_names_its_cause(text, message, frames, write):
    with pytest.raises(EdgepadError, match=message):
        read_labelled(write("a.csv", text))


def test_an_absent_split_is_an_error(frames, tmp_path):
    with pytest.raises(EdgepadError, match="no frames in split val"):
        read_labelled(tmp_path, ["val"])


def test_line_limit(frames, write):
    def with_line_of(length):
        return write("a.csv", "path,label,note\n" + "spoof/b.png,spoof,".ljust(length, "x"))

    assert len(read_labelled(with_line_of(tables.MAX_LINE))) == 1
    with pytest.raises(EdgepadError, match="line 2: over 100,000 characters"):
        read_labelled(with_line_of(tables.MAX_LINE + 1))


def test_column_limit(frames, write):
    def with_columns(count):
        return write("a.csv", "path,label" + "," * (count - 2) + "\nspoof/b.png,spoof")

    assert len(read_labelled(with_columns(tables.MAX_COLUMNS))) == 1
    with pytest.raises(EdgepadError, match="over 1,000 columns"):
        read_labelled(with_columns(tables.MAX_COLUMNS + 1))


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", len(CLEAN.encode())), ("MAX_ROWS", 3)])
def test_size_limits(limit, value, frames, write, monkeypatch):
    listing = write("a.csv", CLEAN)
    monkeypatch.setattr(tables, limit, value)
    assert len(read_labelled(listing)) == 2
    with pytest.raises(EdgepadError, match="split it"):
        read_labelled(write("a.csv", CLEAN + "\n"))


reused_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@reused_folder
@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1), st.sampled_from(",;\t"))
def test_any_subject_survives_quoting(frames, write, subject, separator):
    text = io.StringIO()
    rows = [("path", "label", "subject"), ("spoof/b.png", "spoof", subject)]
    csv.writer(text, delimiter=separator).writerows(rows)
    assert read_labelled(write("a.csv", text.getvalue()))[0].subject == subject


@reused_folder
@given(st.lists(st.sampled_from([*',,,;"\n\n\\01', "live", "score", "path", "label", "nan", ".5"])))
def test_any_text_is_read_or_refused(write, parts):
    path = write("a.csv", "".join(parts))
    with contextlib.suppress(EdgepadError):
        assert all(sample.path.is_file() for sample in read_labelled(path))
    with contextlib.suppress(EdgepadError):
        assert read_scores(path).measure().non_response_rate <= 1


def test_the_real_manifest(data, manifest):
    samples = read_labelled(data)
    assert [sample.path for sample in samples] == [data / row["path"] for row in manifest]
    assert sum(bool(s.mask) for s in samples) == sum(bool(row["mask"]) for row in manifest)
