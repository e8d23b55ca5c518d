"""The programs and links of the README and the manual."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sdk
from sdk.media import DEMO_FOLDER

ROOT = Path(__file__).parent.parent
README, API = ROOT / "README.md", ROOT / "docs/sdk.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
# A video stands in for each camera, and the CPU for the GPU.
STAND_INS = {
    "Camera(0)": "Camera('door.mp4')",
    'Camera("csi://0")': "Camera('door.mp4')",
    "VideoCapture(0)": "VideoCapture('door.mp4')",
    'backend="tensorrt"': "backend='onnx'",
}


def programs_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


PROGRAMS = {
    f"{page.name} {number}": program
    for page in PAGES
    for number, program in enumerate(programs_in(page), 1)
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_runs_and_welcomes_a_live_face_only(name, live_video, replay_video, tmp_path):
    program = PROGRAMS[name]
    for real, stand_in in STAND_INS.items():
        program = program.replace(real, stand_in)

    def printed(video, picture):
        shutil.copy(video, tmp_path / "door.mp4")
        shutil.copy(DEMO_FOLDER / picture, tmp_path / "visitor.jpg")
        return subprocess.check_output([sys.executable, "-c", program], text=True, cwd=tmp_path)

    assert ("Welcome" in printed(live_video, "astronaut.jpg")) == ("Welcome" in program)
    if "Welcome" in program:
        assert "Welcome" not in printed(replay_video, "simulated_replay.jpg")


def test_the_readme_shows_a_program_that_admits_people():
    assert "Welcome" in programs_in(README)[0]


def test_the_api_reference_names_everything_public():
    members = (vars(kind) for kind in (sdk.LivenessDetector, sdk.Attempt, sdk.Camera, sdk.Result))
    public = {*sdk.__all__, *(name for names in members for name in names if name[0] != "_")}
    public |= {reason.value for reason in sdk.Reason}
    quoted = " ".join(re.findall(r"`([^`\n]+)`", API.read_text(encoding="utf-8")))

    assert not public - set(re.findall(r"\w+", quoted))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()
