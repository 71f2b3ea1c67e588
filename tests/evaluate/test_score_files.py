import csv

import pytest

LIVDET = "0,0.25,live\n0,-1,live\n0,0.75,live\n1,0.5,print\n1,0.125,lens\n1,0.875,lens\n"
BOB = "claimed_id,test_label,is_bonafide,attack_type,score\n"


def counts(figures):
    return [
        (figures["counts"][r]["count"], figures["counts"][r]["total"]) for r in ("apcer", "bpcer")
    ]


@pytest.mark.parametrize(
    ("name", "auroc", "expected"),
    [
        ("task1_dermalog_001", 0.9057, [(2280, 21320), (4433, 15684)]),
        ("task1_MSU_DNETPAD", 0.9014, [(1374, 21320), (6325, 15684)]),
        ("task2_baseline_densenet", 0.6460, [(2207, 2218), (0, 1385)]),
        ("task3_MSU_DNETPAD", 0.9645, [(88, 544), (38, 500)]),
    ],
)
def test_livdet_2025_results(name, auroc, expected, data, evaluate):
    (figures,) = evaluate("--scores", data / f"livdet2025-scores/{name}.csv")
    assert (round(figures["auroc"], 4), counts(figures)) == (auroc, expected)
    if name.startswith("task3"):
        assert (figures["worst_kind"], figures["worst_apcer"]) == ("pixelated", 21 / 96)


@pytest.mark.parametrize(
    "text",
    [
        LIVDET,
        LIVDET.replace("\n1,", "\r\n1.0,"),
        LIVDET.replace(",", ";").replace(".", ","),
        LIVDET.replace("-1", "None"),
        LIVDET.replace("0.125,lens", "1.25E-1,\N{FULLWIDTH LATIN CAPITAL LETTER L}ens."),
        "Run 4\n\nTruth,Score,Type\n" + LIVDET.replace("-1", ""),
    ],
)
def test_livdet_scores_as_people_save_them(text, write, evaluate):
    (figures,) = evaluate("--scores", write("a.csv", text))
    assert counts(figures) == [(1, 3), (2, 3)]
    assert (figures["worst_kind"], figures["worst_apcer"]) == ("lens", 0.5)
    assert figures["non_response_rate"] == 1 / 6


def test_bob_is_the_other_way_round_and_accepts_a_tie(write, evaluate):
    rows = "1,a,True,,0.5\n1,b,TRUE,,nan\n1,c,False,x,0.5\n1,d,False,x,0.49999999999999994\n"
    (figures,) = evaluate("--scores", write("a.csv", BOB + rows))
    assert counts(figures) == [(1, 2), (1, 2)]
    assert figures["answered"]["bpcer"]["value"] == 0


def test_bob_scores_of_any_range_need_their_threshold(write, evaluate, refusal):
    path = write("a.csv", BOB + "1,a,True,,7\n1,b,True,,-1\n1,c,False,x,-9\n1,d,False,x,nan\n")
    assert "--threshold" in refusal("evaluate", "--scores", path)
    assert counts(evaluate("--scores", path, "--threshold", "-1")[0]) == [(0, 2), (0, 2)]


def test_dnetpad_match_scores(write, evaluate):
    (figures,) = evaluate("--scores", write("a.csv", "a.jpg,Live,0\nb.jpg,1,1\nc.jpg,1,0.2\n"))
    assert counts(figures) == [(1, 2), (0, 1)]
    assert "stretches" in figures["notes"][0]


def test_dnetpad_scores_take_their_labels_from_a_set(write, evaluate, refusal, tmp_path):
    write("set/live/1.jpg"), write("set/spoof/print/1.jpg")
    rows = "D:\\x\\Spoof\\print\\1.jpg,0.9\nD:\\x\\live\\1.jpg,0.1\nD:\\x\\other.jpg,1\n"
    command = tmp_path / "set", "--scores", write("Scores.csv", rows)
    assert counts(evaluate(*command)[0]) == [(0, 1), (0, 1)]
    assert "no labels" in refusal("evaluate", *command[1:])
    for rows, message in {
        "1.jpg,0.9\n": "cannot tell which row",
        "other.jpg,0.9\n": "no row names",
        "live/1.jpg,Spoof,0.9\nprint/1.jpg,Spoof,0.9\n": "differently",
    }.items():
        write("Scores.csv", rows)
        assert message in refusal("evaluate", *command)


@pytest.mark.parametrize("form", ["named", "livdet", "dnetpad-match", "bob"])
@pytest.mark.parametrize("threshold", [0.5, 0.25])
def test_an_export_gives_the_same_verdicts(form, threshold, write, evaluate, tmp_path):
    export = "--export", tmp_path / "out.csv", "--export-format", form
    (before,) = evaluate("--scores", write("a.csv", LIVDET), "--threshold", threshold, *export)
    (after,) = evaluate("--scores", tmp_path / "out.csv")
    assert (counts(after), after["auroc"]) == (counts(before), before["auroc"])


def test_exported_cells_are_no_formulas(write, evaluate, tmp_path):
    path = write("a.csv", "name,label,score,type\n=1+1,spoof,0.75,@sum(a1)\nb,live,,\n")
    evaluate("--scores", path, "--export", tmp_path / "out.csv", "--export-format", "bob")
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))[1:] == [
        ["unspecified", "'=1+1", "False", "'@sum(a1)", "0.25"],
        ["unspecified", "b", "True", "", "nan"],
    ]
    path = write("a.csv", "name,label,score,subject,sensor,reason,=x\n=1,live,,=2,=3,=4,=5\n")
    evaluate("--scores", path, "--export", tmp_path / "out.csv", "--by", "=x")
    header, row = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert [header[-1], *row] == ["'=x", "'=1", "live", "", "'=3", "'=2", "", "'=4", "'=5"]


def test_an_export_never_replaces_its_input(write, refusal):
    path = write("a.csv", LIVDET)
    assert "also an input" in refusal("evaluate", "--scores", path, "--export", path)
    assert path.read_text() == LIVDET


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LIVDET + "1,87,lens\n", "line 7: the score is '87'"),
        (LIVDET + "2,0.5,lens\n", "line 7: the label is '2'"),
        (LIVDET + "1,0,5,lens\n", "line 7: 4 cells"),
        (LIVDET + "1\n", "line 7"),
        ("0,1,0.5\n1,0,0.5\n", "could be truth,score,type or name,label,score"),
        (BOB + "1,a,1,,0.5\n", "write True or False"),
        ("", "not a score file"),
    ],
)
def test_a_bad_score_file_names_its_cause(text, message, write, refusal):
    assert message in refusal("evaluate", "--scores", write("a.csv", text))


def test_systems_are_ranked_side_by_side(write, run, evaluate):
    calibrated = write("a.csv", "0,0.1,x\n0,0.9,x\n1,0.8,y\n1,0.8,y\n")
    separating = write("b.csv", "0,0.1,x\n0,0.1,x\n1,0.2,y\n1,0.2,y\n")
    files = "--scores", separating, calibrated
    assert [system["acer"] for system in evaluate(*files)] == [0.25, 0.5]
    assert [system["auroc"] for system in evaluate(*files, "--rank-by", "auroc")] == [1, 0.5]
    _, out, _ = run("evaluate", *files, "--fdr", "0.3%")
    assert out.splitlines()[0].split() == ["Overall", "1.", str(calibrated), "2.", str(separating)]
    assert (
        "TDR at 0.3% false detections  0.00% (set too small: needs 1,000 live; threshold 0.95)"
        in out
    )


def test_names_are_no_terminal_escapes(write, run):
    path = write("a.csv", "1,0.1,\x1b[2Jx\n0,0.1,live\n")
    for options in ([], ["--json"]):
        _, out, _ = run("evaluate", "--scores", path, *options)
        assert "[2jx" in out and "\x1b" not in out


def test_an_export_names_its_frames_by_default(eyes, evaluate, tmp_path):
    (before,) = evaluate(eyes, "--export", tmp_path / "out.csv")
    rows = {r["path"]: r for r in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())}
    damaged = rows[str(eyes / "spoof/print/damaged.png")]
    assert list(damaged.values())[1:] == ["spoof", "print", "", "", "", "unreadable"]
    for given in ([], [eyes]):
        (after,) = evaluate(*given, "--scores", tmp_path / "out.csv")
        assert (after["counts"], after["iso"]) == (before["counts"], before["iso"])
        assert "1 unreadable" in after["notes"][0]


@pytest.mark.parametrize(
    ("option", "other"),
    [
        ("--report", LIVDET),
        ("--report", b"\x89PNG\r\n"),
        ("--report", "<!doctype html><title>Notes</title>"),
        ("--export", b"\x89PNG\r\n"),
        ("--export", "path,label\na.png,live\n"),
        ("--export", "train,Live,a.png\n"),
    ],
)
def test_a_result_replaces_only_its_own_kind(option, other, write, refusal, evaluate):
    command, path = ("--scores", write("a.csv", LIVDET), option), write("b.csv", other)
    before = path.read_bytes()
    assert "exists and is not a" in refusal("evaluate", *command, path)
    assert path.read_bytes() == before
    evaluate(*command, write("b.csv"))
    first = path.read_bytes()
    evaluate(*command, path, "--threshold", 0.2)
    assert path.read_bytes() != first


def test_livdet_s_arguments_the_wrong_way_round(write, refusal):
    given = write("input.csv", "index,filename\n0,a.png\n")
    returned = write("output.csv", "index,filename,score\n0,a.png,1\n")
    assert "is not a score file" in refusal("livdet", returned, given)


def test_a_set_beside_nameless_scores_is_not_ignored(eyes, write, refusal, evaluate, tmp_path):
    command = eyes, "--scores", write("a.csv", LIVDET)
    for options in ([], ["--report", tmp_path / "report.html", "--pictures"]):
        assert "names no frames" in refusal("evaluate", *command, *options)
    _, nameless = evaluate(*command, "--model", "bundled")
    assert "splits and pictures do not apply" in nameless["notes"][0]


@pytest.mark.parametrize(("live", "warned"), [("0.95", True), ("-1", False)])
def test_non_responses_are_not_taken_for_inverted_scores(live, warned, write, evaluate):
    rows = f"0,{live},x\n0,{live},x\n0,0.1,x\n1,0.9,y\n"
    (figures,) = evaluate("--scores", write("a.csv", rows))
    assert any("high means attack" in note for note in figures["notes"]) is warned
