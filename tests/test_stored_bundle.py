import json
import zipfile
from dataclasses import asdict

import pytest

from sdk import LivenessDetector
from sdk.bundle import LIVENESS_INT8, Bundle
from tests.commands import report
from tests.stored import FORMAT_1, drawing

BUNDLE = FORMAT_1 / "bundle.fas"
RECORDED = json.loads((FORMAT_1 / "bundle.json").read_text())


def test_a_format_1_bundle_opens_whole():
    with zipfile.ZipFile(BUNDLE) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("manifest.json"))

    bundle = Bundle.load(BUNDLE)

    assert manifest["format_version"] == 1
    assert bundle.members == members and LIVENESS_INT8 in members
    assert bundle.provenance == manifest["provenance"]
    # The stored rules all differ from the defaults, so none can be dropped unseen.
    for part in ("crop", "finder", "policy", "gates"):
        assert manifest[part].items() <= asdict(getattr(bundle, part)).items()
    for stored, opened in zip(manifest["calibrations"], bundle.calibrations, strict=True):
        assert stored.items() <= asdict(opened).items()


def test_a_format_1_bundle_keeps_its_identity_and_threshold():
    described = report("inspect", BUNDLE)

    assert described["model_id"] == RECORDED["model_id"]
    assert described["threshold"] == LivenessDetector(BUNDLE).threshold == RECORDED["threshold"]


@pytest.mark.parametrize("index", range(4))
def test_a_format_1_bundle_judges_as_it_did(index):
    detector, (frame, box) = LivenessDetector(BUNDLE), drawing(index)

    result = detector.check(frame)

    assert result.verdict.value == RECORDED["checks"][index]["verdict"]
    assert tuple(result.box) == pytest.approx(RECORDED["checks"][index]["box"], abs=1)
    assert detector.score(frame, box) == pytest.approx(RECORDED["scores"][index], abs=0.01)
