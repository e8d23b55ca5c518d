import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_program_admits_a_live_face_only(live_video, replay_video, tmp_path):
    [program] = re.findall(r"```python\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.DOTALL)

    for video, admitted in ((live_video, True), (replay_video, False)):
        shutil.copy(video, tmp_path / "door.mp4")
        command = [sys.executable, "-c", program.replace("Camera(0)", "Camera('door.mp4')")]
        assert ("Welcome" in subprocess.check_output(command, text=True, cwd=tmp_path)) is admitted


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()
