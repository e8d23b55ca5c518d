import json
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdk import BundleError, InputError, LivenessDetector
from sdk.atomic import replacing
from sdk.bundle import FINDER, LIVENESS_FP32, LIVENESS_INT8, MANIFEST, STARTER, Bundle
from sdk.preprocess import Crop

STARTER_BUNDLE = Bundle.load()
SMALL = replace(
    STARTER_BUNDLE, members={LIVENESS_FP32: b"a" * 50, FINDER: b"b" * 50}, provenance={}
)


def rewritten(tmp_path, change, bundle=SMALL):
    bundle.save(tmp_path / "good.fas")
    with zipfile.ZipFile(tmp_path / "good.fas") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members[MANIFEST])
    change(manifest, members)
    with zipfile.ZipFile(tmp_path / "changed.fas", "w") as archive:
        for name, data in {**members, MANIFEST: json.dumps(manifest)}.items():
            archive.writestr(name, data)
    return tmp_path / "changed.fas"


def test_the_starter_is_small_int8_and_calibrated():
    assert STARTER.stat().st_size < 8_000_000
    assert STARTER_BUNDLE.precision == "int8"
    assert STARTER_BUNDLE.calibration_for(STARTER_BUNDLE.policy.window) is not None


def test_damage_to_a_member_that_is_not_run_is_caught_too(tmp_path):
    members = {LIVENESS_FP32: b"a" * 50, LIVENESS_INT8: b"c" * 50, FINDER: b"b" * 50}
    path = rewritten(
        tmp_path,
        lambda _, found: found.update({LIVENESS_FP32: b"x"}),
        replace(SMALL, members=members),
    )

    with pytest.raises(BundleError, match=r"fp32\.onnx does not match"):
        LivenessDetector(path)


def test_a_saved_bundle_loads_whole(tmp_path):
    STARTER_BUNDLE.save(tmp_path / "copy.fas")

    assert Bundle.load(tmp_path / "copy.fas") == STARTER_BUNDLE


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(format_version=99), "format 99.*upgrade"),
        (lambda _, members: members.update({FINDER: b"other"}), "finder.onnx does not match"),
        (lambda _, members: members.pop(FINDER), "damaged"),
        (lambda manifest, _: manifest.pop("crop"), "damaged"),
        (lambda manifest, _: manifest["policy"].update(window=0), "window is 0"),
        (lambda manifest, _: manifest["calibrations"][0].update(threshold=float("nan")), "nan"),
        (lambda manifest, _: manifest["calibrations"][0].update(threshold=0), "threshold 0"),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused(tmp_path, change, message):
    with pytest.raises(BundleError, match=message):
        LivenessDetector(rewritten(tmp_path, change))


@settings(max_examples=300)
@given(place=st.floats(0, 1, exclude_max=True), flip=st.integers(1, 255), cut=st.booleans())
def test_no_damage_changes_a_bundle_unnoticed(tmp_path_factory, place, flip, cut):
    path = tmp_path_factory.getbasetemp() / "damaged.fas"
    SMALL.save(path)
    data = bytearray(path.read_bytes())
    index = int(place * len(data))
    data[index] ^= flip
    path.write_bytes(data[:index] if cut else data)

    try:
        loaded = Bundle.load(path)
    except BundleError:
        return
    assert loaded == SMALL


@pytest.mark.parametrize(
    "changes",
    [
        {"crop": Crop(96, 2.0)},
        {"finder": replace(STARTER_BUNDLE.finder, area_px=4096)},
        {"members": {**STARTER_BUNDLE.members, FINDER: b"retrained"}},
        {"members": {k: v for k, v in STARTER_BUNDLE.members.items() if k != LIVENESS_INT8}},
    ],
)
def test_a_calibration_belongs_to_what_it_measured(changes):
    assert replace(STARTER_BUNDLE, **changes).calibration_for(1) is None


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "kept.fas").write_text("old")

    with pytest.raises(InputError, match="No space"), replacing(tmp_path / "kept.fas") as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")

    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
