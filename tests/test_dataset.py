import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdk import Box
from sdk.dataset import Sample, read_dataset, select_split
from sdk.errors import DataError
from sdk.labels import Label
from sdk.table import read_table, write_table

CLEAN = (
    "path,label,species,group,split,x,y,w,h\n"
    "in/a.jpg,bona_fide,,Zoë,train,1,2,30.0,40\n"
    "in/b.jpg,attack,print,poster,dev,,,,\n"
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        (tmp_path / "in" / f"{name}.jpg").touch()
    return tmp_path


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("30.0", "30,0").encode(),
        CLEAN.replace(",", ", ").replace("\n", "\r\n\r\n").encode(),
        ("Site A, March\n\n" + CLEAN + ",,,,,,,,\n").encode(),
        CLEAN.replace("/", "\\").replace("path,label", "Path,LABEL").encode(),
        CLEAN.replace("bona_fide", "Live").replace("attack,print", "SPOOF,Print").encode(),
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(folder, saved):
    (folder / "data.csv").write_bytes(saved)

    assert read_dataset(folder / "data.csv") == [
        Sample(folder / "in/a.jpg", Label.BONA_FIDE, "", "Zoë", "train", Box(1, 2, 30, 40)),
        Sample(folder / "in/b.jpg", Label.ATTACK, "print", "poster", "dev"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("in/b.jpg", "in/c.jpg", "row 3: there is no file 'in/c.jpg'"),
        ("attack", "maybe", "row 3: unknown label 'maybe'"),
        ("bona_fide", "1", "row 2: the label 1 is ambiguous"),
        ("poster", "zoë", "in both train and dev"),
        ("in/b.jpg", "in/a.jpg", "two labels"),
        ("dev", "", "has no split"),
        ("30.0", "wide", "row 2: w is 'wide'"),
        ("poster", "poster, large,,,,", "more cells than the header"),
        ("label", "class", "no header row"),
    ],
)
def test_a_bad_csv_names_its_fault(folder, old, new, message):
    (folder / "data.csv").write_text(CLEAN.replace(old, new), encoding="utf-8")

    with pytest.raises(DataError, match=message):
        read_dataset(folder / "data.csv")


def test_folders_give_label_species_and_group(tmp_path):
    names = ["Attack/Print/poster/1.JPG", "attack2.txt", "bona_fide/._2.jpg", "bona_fide/ann/2.mp4"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()

    samples = read_dataset(tmp_path)

    assert select_split(samples, "train") == [
        Sample(tmp_path / names[0], Label.ATTACK, "print", "poster"),
        Sample(tmp_path / names[3], Label.BONA_FIDE, "", "ann"),
    ]


def test_a_picture_outside_the_label_folders_is_not_dropped_silently(folder):
    with pytest.raises(DataError, match=r"a\.jpg has no label"):
        read_dataset(folder)


@pytest.mark.parametrize(("live_label", "first"), [(1, Label.BONA_FIDE), (0, Label.ATTACK)])
def test_bare_numbers_mean_what_the_user_says(folder, live_label, first):
    (folder / "data.csv").write_text("path,label\nin/a.jpg,1.0\nin/b.jpg,0\n")

    one, zero = read_dataset(folder / "data.csv", live_label=live_label)

    assert one.label is first and zero.label is not first


@given(st.lists(st.text("=+-@'\";,\n aé", min_size=1).map(str.strip).filter(bool), max_size=600))
def test_what_we_write_reads_back(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(path, ["text", "number"], ({"text": text, "number": -1.5} for text in texts))

    table = read_table(path, ["text", "number"])

    assert table.columns["text"] == texts
    assert table.numbers("number").tolist() == [-1.5] * len(texts)
