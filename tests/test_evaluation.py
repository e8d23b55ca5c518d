"""`fas-edge evaluate`. Every attack here is simulated."""

import base64
import csv
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from scipy import stats

from deploy.site.figures import rates, separation
from deploy.site.sheet import Sheet
from sdk import LivenessError
from sdk.bundle import Bundle
from tests.commands import report, run
from tests.scenes import EMPTY_ROOM, REPLAY, person

SCORES = """label,species,group,split,site,score
live,,a,test,north,0.9
live,,b,test,north,0.8
live,,c,test,South,0.3
live,,d,test,south,
spoof,print,e,test,north,0.1
spoof,print,f,test,north,0.2
spoof,print,g,test,south,0.5
spoof,print,h,test,south,0.25
spoof,replay,i,test,north,0.6
spoof,replay,j,test,south,0.15
spoof,replay,k,test,south,
live,,l,dev,north,0.1
"""


@pytest.fixture
def scores(tmp_path):
    (tmp_path / "scores.csv").write_text(SCORES)
    return tmp_path / "scores.csv"


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    root = tmp_path_factory.mktemp("stills")
    grey = cv2.cvtColor(person(), cv2.COLOR_BGR2GRAY)
    pictures = {"live/a": person(), "live/b": EMPTY_ROOM, "live/c": grey, "spoof/replay/d": REPLAY}
    for folder, picture in pictures.items():
        (root / folder).mkdir(parents=True)
        cv2.imwrite(str(root / folder / "still.png"), picture)
    return root


def test_every_rate_is_as_counted_by_hand(scores):
    [found] = report("evaluate", scores, "--threshold", 0.5, "--by", "Site")["systems"]

    expected = {
        "apcer": 1 / 2,
        "bpcer": 2 / 4,
        "bpcer_decided": 1 / 3,
        "acer": 1 / 2,
        "hter": (2 / 6 + 2 / 4) / 2,
        "eer": 1 / 3,
        "auc": 16 / 18,
    }
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)
    assert found["attacks"]["print"]["error_rate"]["value"] == 1 / 4
    assert found["attacks"]["replay"]["undecided"]["value"] == 1 / 3
    assert found["bpcer_at_apcer"]["10%"]["value"] == 2 / 4
    by_site = {site: part["bpcer"]["value"] for site, part in found["by"]["site"].items()}
    assert by_site == {"north": 0, "South": 1}
    exact = stats.binomtest(2, 4).proportion_ci()
    assert (found["bpcer"]["low"], found["bpcer"]["high"]) == pytest.approx(tuple(exact))


@pytest.mark.parametrize(
    ("arguments", "attempts"),
    [
        (["--split", "dev,test"], 5),
        (["--split", "all", "--where", "site=NORTH"], 3),
        (["--where", "group=a,c", "--where", "site=north"], 1),
    ],
)
def test_rows_are_chosen_by_split_and_column(scores, arguments, attempts):
    [found] = report("evaluate", scores, *arguments)["systems"]

    assert found["bona_fide"]["attempts"] == attempts
    assert found["bpcer"] is None


def test_intervals_cover_the_truth_when_frames_are_correlated():
    rng, runs = np.random.default_rng(0), 60
    groups = np.repeat(np.arange(80), rng.integers(1, 60, 80))
    is_live = groups < 40
    columns = {"group": groups.astype(str), "species": np.where(is_live, "", "print")}
    columns = {name: cells.astype(object) for name, cells in columns.items()}
    error = stats.norm.sf(1)
    truth = [error, error, error, stats.norm.cdf(2**0.5), stats.norm.cdf(stats.norm.isf(0.1), 2)]
    covered = np.zeros(len(truth))
    for _ in range(runs):
        scores = rng.normal(0, 0.9**0.5, 80)[groups] + rng.normal(0, 0.1**0.5, groups.size)
        sheet = Sheet(columns, scores + 2 * is_live)
        at, apart = rates(sheet, 1.0, 0.95), separation(sheet, 0.95)
        found = [at.apcer, at.bpcer, apart.eer, apart.auc, apart.bpcer_at_apcer["10%"]]
        covered += [e.low <= true <= e.high for e, true in zip(found, truth, strict=True)]
        assert at.apcer.high - at.apcer.low < 0.5

    assert covered.min() >= 0.95 * runs


def test_bundles_stand_side_by_side_and_their_scores_read_back(stills, detector, tmp_path):
    bundle = Bundle.load()
    bundle.save(tmp_path / "usual.fas")
    shut = tuple(replace(calibration, threshold=1.0) for calibration in bundle.calibrations)
    replace(bundle, calibrations=shut).save(tmp_path / "shut.fas")
    bundles, written = (tmp_path / "usual.fas", tmp_path / "shut.fas"), tmp_path / "scores.csv"

    usual, closed = report("evaluate", *bundles, stills, "--scores", written)["systems"]

    assert (usual["bpcer"]["value"], closed["bpcer"]["value"]) == (2 / 3, 1)
    assert usual["undecided_reasons"]["bona_fide"] == {"no_face": 1, "no_colour": 1}
    assert closed["changed_verdicts"] == 1
    with written.open(encoding="utf-8-sig", newline="") as file:
        assert float(next(csv.DictReader(file))["score"]) == detector.check(person()).score
    for before, after in zip((usual, closed), report("evaluate", written)["systems"], strict=True):
        assert all(before[key] == after[key] for key in ("name", "threshold", "acer", "auc"))


def test_without_gates_every_face_is_scored(stills):
    [found] = report("evaluate", stills, "--no-gates")["systems"]

    assert found["undecided_reasons"]["bona_fide"] == {"no_face": 1}


def test_the_page_shows_faces_only_on_request(stills, tmp_path):
    page = tmp_path / "report.html"
    for asked, pictures in (([], 0), (["--faces"], 2)):
        run("evaluate", stills, "--html", page, *asked)

        sources = re.findall(r'(?:src|href)="([^;"]*)', page.read_text(encoding="utf-8"))
        assert sources == ["data:image/svg+xml"] * 2 + ["data:image/jpeg"] * pictures


def test_text_from_a_csv_stays_text(tmp_path):
    markup, formula = "<script>$_{a</script>", '=HYPERLINK("x");=1+1'
    with (tmp_path / "in.csv").open("w", newline="") as file:
        header = ["path", "label", "species", "group", "system", "@note", "score"]
        live = [markup, "live", "", formula, markup, markup, -1.5]
        csv.writer(file).writerows([header, live, [formula, "fake", markup, "+1", markup, "-", -2]])
    page, written = tmp_path / "report.html", tmp_path / "out.csv"

    run("evaluate", tmp_path / "in.csv", "--by", "@note", "--html", page, "--scores", written)

    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(page.read_text(encoding="utf-8"))
    assert "script" not in tags and markup in texts
    for drawing in re.findall(r"svg\+xml;base64,([^\"]+)", page.read_text(encoding="utf-8")):
        assert markup in "".join(ElementTree.fromstring(base64.b64decode(drawing)).itertext())
    with written.open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == ["-1.5", "-2.0"]
    [again] = report("evaluate", written, "--by", "group")["systems"]
    assert set(again["by"]["group"]) == {formula, "+1"}


@pytest.mark.parametrize(
    "rows", ["live,0.5\n", "fake,0.5\n", "live,\nfake,\n", "live,7\nfake,7\n", "live,1\nfake,\n"]
)
def test_degenerate_scores_still_give_a_page(scores, tmp_path, rows):
    scores.write_text("label,score\n" + rows)

    run("evaluate", scores, "--threshold", 0.5, "--html", tmp_path / "report.html")

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Error rates" in page and "nan%" not in page


def test_the_data_is_never_overwritten(scores):
    with pytest.raises(LivenessError, match="the data being read"):
        run("evaluate", scores, "--scores", scores)

    assert scores.read_text() == SCORES
