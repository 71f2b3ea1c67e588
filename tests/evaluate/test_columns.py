"""`--by COLUMN`."""

import pytest

LIST = """\
path,label,subject,Wears Glasses
live/0.png,live,a,no
live/1.png,live,b,Yes
live/blank.png,live,b,yes
spoof/artificial-eye/0.png,spoof,c,
"""


def rejections(figures, column):
    groups = figures["by_column"][column]
    return {name: (e["bpcer"]["count"], e["bpcer"]["total"]) for name, e in groups.items()}


def test_any_column_of_a_list_and_of_its_export(eyes, write, evaluate, run, tmp_path):
    listed, export = (write("list.csv", LIST), "--root", eyes), tmp_path / "scores.csv"
    by = "--by", "wears_glasses", "--by", "Subject"
    for command in (
        (*listed, "--export", export),
        ("--scores", export),
        (*listed, "--scores", export),
    ):
        (figures,) = evaluate(*command, *by)
        glasses = {"no": (0, 1), "unspecified": (0, 0), "Yes": (1, 2)}
        assert rejections(figures, "wears-glasses") == glasses
        assert rejections(figures, "subject") == {"a": (0, 1), "b": (1, 2), "c": (0, 0)}
    assert "Yes, BPCER 50.00% (1/2;" in " ".join(run("evaluate", *listed, *by)[1].split())


@pytest.mark.parametrize("column", ["label", "path", "type"])
def test_a_column_that_has_another_use(column, write, evaluate, tmp_path):
    scores = write("a.csv", "path,label,score,type\na,live,0.9,x\nb,spoof,0.9,y\n")
    (figures,) = evaluate("--scores", scores, "--by", column, "--export", tmp_path / "out.csv")
    assert list(rejections(figures, column).values()) == [(1, 1), (0, 0)]
    assert evaluate("--scores", tmp_path / "out.csv")[0]["by_kind"] == figures["by_kind"]


def test_a_missing_column_is_named(eyes, write, refusal):
    by = "--by", "age"
    known = "no column 'age'; name one of path, label, subject, Wears Glasses"
    assert known in refusal("evaluate", write("list.csv", LIST), "--root", eyes, *by)
    assert "is a folder, and has no column 'age'" in refusal("evaluate", eyes, *by)
    assert "give it a header" in refusal("evaluate", "--scores", write("a.csv", "0,0.1,x\n"), *by)
