"""`fas-edge import-dataset`, on generated miniatures of each layout, not the real files."""

import json

import h5py
import numpy as np
import pytest

from sdk import Camera, LivenessError
from sdk.dataset import read_dataset
from tests.commands import run

MINIATURES = {
    "oulu-npu": {
        "Train_files/1_1_20_1.avi": ("", "oulu-20", "train"),
        "Dev_files/Dev_files/2_3_21_3.avi": ("print", "oulu-21", "dev"),
        "Test_files/6_2_36_4.avi": ("replay", "oulu-36", "test"),
    },
    "casia-mfsd": {
        "train_release/1/HR_1.avi": ("", "casia-train-1", "train"),
        "train_release/1/4.avi": ("warped print", "casia-train-1", "train"),
        "test_release/1/2.avi": ("", "casia-test-1", "test"),
        "test_release/1/HR_3.avi": ("cut print", "casia-test-1", "test"),
        "test_release/1/7.avi": ("replay", "casia-test-1", "test"),
    },
    "replay-attack": {
        "devel/real/client003_session01_webcam_authenticate_adverse_1.mov": (
            "", "replay-attack-003", "dev",
        ),
        "train/attack/hand/attack_print_client001_session01_highdef_photo_adverse.mov": (
            "print", "replay-attack-001", "train",
        ),
        "test/attack/fixed/attack_mobile_client009_session01_mobile_video_controlled.mov": (
            "mobile", "replay-attack-009", "test",
        ),
        "enroll/train/client001_session01_webcam_enroll_adverse.mov": None,
    },
    "msu-ussa": {
        "MSU_USSA_Public/LiveSubjectsImages/109.jpg": ("", "ussa-0109", ""),
        "MSU_USSA_Public/SpoofSubjectImages/Tablet_RearCamera/109.jpg": ("tablet", "ussa-0109", ""),
    },
    "wffd-v": {
        "Real/Train/1/0001.jpg": ("", "wffd-v-real-train-1", "train"),
        "Wax/Test/1/0001.jpg": ("wax", "wffd-v-wax-test-1", "test"),
    },
}  # fmt: skip


def create(root, names, text=""):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def imported(name, root, *arguments):
    run("import-dataset", name, root, "-o", root / "data.csv", "--force", *arguments)
    samples = read_dataset(root / "data.csv")
    assert all(bool(s.species) == (s.label == "attack") for s in samples)
    return {s.columns["path"]: (s.species, s.group, s.split) for s in samples}


@pytest.mark.parametrize("name", MINIATURES)
def test_a_layout_gives_species_group_and_split(tmp_path, name):
    create(tmp_path, MINIATURES[name])

    assert imported(name, tmp_path) == {path: row for path, row in MINIATURES[name].items() if row}


def test_an_oulu_protocol_keeps_its_listed_videos(tmp_path):
    create(tmp_path, [*MINIATURES["oulu-npu"], "Train_files/1_1_20_2.avi"])
    for part, line in {"Train": "+1,1_1_20_1", "Dev": "-1,2_3_21_3", "Test": "-2,6_2_36_4"}.items():
        create(tmp_path, [f"Protocols/Protocol_3/{part}_6.txt"], f"{line}\r\n\r\n")

    assert imported("oulu-npu", tmp_path, "--protocol", "3.6") == MINIATURES["oulu-npu"]


def test_a_replay_attack_protocol_keeps_its_attacks_and_every_real_access(tmp_path):
    real, printed, *_ = MINIATURES["replay-attack"]
    create(tmp_path, MINIATURES["replay-attack"])
    for part, text in {"train": printed, "devel": "", "test": ""}.items():
        create(tmp_path, [f"protocols/attack-print-allsupports-{part}.txt"], text)

    assert set(imported("replay-attack", tmp_path, "--protocol", "print")) == {real, printed}


def test_celeba_spoof_is_read_from_its_label_files(tmp_path):
    live, phone, lost = (
        "Data/train/7/live/1.jpg",
        "Data/test/8/spoof/2.png",
        "Data/test/8/live/3.png",
    )
    labels = {"train": {live: [0] * 44}, "test": {phone: [0] * 40 + [9, 4, 2, 1], lost: [0] * 44}}
    create(tmp_path, [live, phone])
    for split, entries in labels.items():
        create(tmp_path, [f"metas/intra_test/{split}_label.json"], json.dumps(entries))

    with pytest.raises(LivenessError, match="1 of 3 listed files are missing"):
        imported("celeba-spoof", tmp_path)
    assert imported("celeba-spoof", tmp_path, "--skip-missing") == {
        live: ("", "celeba-7", "train"),
        phone: ("phone", "celeba-8", "test"),
    }
    assert read_dataset(tmp_path / "data.csv")[1].columns["illumination"] == "dark"


def test_3dmad_becomes_videos_with_one_subject_left_out(tmp_path):
    planes_rgb = np.random.default_rng(0).integers(0, 256, (2, 3, 16, 32), np.uint8)
    for name in [*(f"{subject:02}_01_01" for subject in range(1, 18)), "02_03_01"]:
        with h5py.File(tmp_path / f"{name}.hdf5", "w") as recording:
            recording["Color_Data"] = planes_rgb

    rows = imported("3dmad", tmp_path, "--fold", "2/17")

    assert rows["3dmad-videos/02_03_01.mkv"] == ("mask", "3dmad-02", "test")
    splits = [split for species, _, split in rows.values() if not species]
    assert [splits.count(split) for split in ("train", "dev", "test")] == [10, 6, 1]
    with Camera(tmp_path / "3dmad-videos/02_03_01.mkv") as video:
        assert np.array_equal(list(video), planes_rgb.transpose(0, 2, 3, 1)[..., ::-1])


def test_plain_folders_get_words_for_numbers_and_a_dev_split(tmp_path):
    create(
        tmp_path, [f"train/1/{name}/{n}.jpg" for name in "abcd" for n in "12"] + ["test/0/x.jpg"]
    )

    rows = imported("plain", tmp_path, "--live-label", 1, "--dev-share", "25%")

    assert rows["test/0/x.jpg"] == ("unspecified", "", "test")
    assert [split for _, _, split in rows.values()].count("dev") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["wffd"], "bona_fide/GROUP/"),
        (["HKBU-MARs"], "bona_fide/GROUP/"),
        (["siw"], "choose from oulu-npu"),
        (["casia-mfsd"], "files such as train_release"),
        (["celeba-spoof"], "holds Data and metas"),
        (["oulu-npu", "--protocol", "3"], "3.1 to 4.6"),
        (["oulu-npu", "--protocol", "1"], "no Protocol_1/Train.txt"),
        (["oulu-npu", "--fold", "1/2"], "splits of its own"),
        (["msu-ussa", "--protocol", "1"], "drop --protocol"),
    ],
)
def test_what_cannot_be_established_is_not_guessed(tmp_path, arguments, message):
    create(tmp_path, MINIATURES["oulu-npu"])

    with pytest.raises(LivenessError, match=message):
        imported(arguments[0], tmp_path, *arguments[1:])

    assert not (tmp_path / "data.csv").exists()
