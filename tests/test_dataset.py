import pytest

from sdk import Box
from sdk.dataset import Sample, read_dataset, select_split
from sdk.errors import DataError
from sdk.labels import Label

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
