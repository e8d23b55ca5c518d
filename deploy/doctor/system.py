"""The board, OpenCV and the cameras. This imports no `sdk`, which needs a working OpenCV."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from deploy.doctor.finding import Finding

_JETSON_RELEASE = "etc/nv_tegra_release"
_JETPACKS = {32: "4", 34: "5", 35: "5", 36: "6", 38: "7", 39: "7"}
_L4T_OF_JETPACK_6_1 = (36, 4)


def is_jetson(root: Path) -> bool:
    return (root / _JETSON_RELEASE).exists()


def board(root: Path) -> Iterator[Finding]:
    model = root / "proc/device-tree/model"
    name = model.read_text(errors="replace").strip("\0\n") if model.exists() else "not a Jetson"
    yield Finding("Board", "ok", f"{name}; {platform.system()} on {platform.machine()}")
    if is_jetson(root):
        yield _jetpack((root / _JETSON_RELEASE).read_text(errors="replace"))
    packages = (f"{name} {version(name)}" for name in ("fas-edge", "numpy", "onnxruntime"))
    yield Finding("Python", "ok", f"{platform.python_version()}; {', '.join(packages)}")


def _jetpack(release: str) -> Finding:
    found = re.search(r"R(\d+) .*REVISION: ((\d+)[.\d]*)", release)
    if found is None:
        return Finding("JetPack", "note", f"unknown; /{_JETSON_RELEASE} names no release.")
    name = f"{_JETPACKS.get(int(found[1]), 'unknown')} (Jetson Linux {found[1]}.{found[2]})"
    if (int(found[1]), int(found[3])) < _L4T_OF_JETPACK_6_1:
        return Finding("JetPack", "problem", f"{name} is too old; flash JetPack 6.1 or later.")
    return Finding("JetPack", "ok", name)


def broken_opencv() -> Finding | None:
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        advice = (
            "on a Jetson, run sudo apt install nvidia-jetpack, delete .venv and run scripts/setup "
            "jetson; elsewhere, run sudo apt install libgl1 libglib2.0-0."
        )
        return Finding("OpenCV", "problem", f"will not load ({error}); {advice}")
    return None


def opencv(root: Path) -> Finding:
    import cv2

    from sdk.capture.address import has_gstreamer

    if has_gstreamer():
        return Finding("OpenCV", "ok", f"{cv2.__version__}, with GStreamer")
    name = f"{cv2.__version__}, without GStreamer, which only CSI cameras and pipelines need"
    if is_jetson(root):
        advice = "run pip uninstall opencv-python opencv-python-headless, to uncover JetPack's."
        return Finding("OpenCV", "problem", f"{name}; {advice}")
    return Finding("OpenCV", "note", f"{name}; for those, use the system's python3-opencv.")


def cameras(root: Path) -> Iterator[Finding]:
    """Listed, not opened: a kiosk may be using them."""
    nodes = (root / "sys/class/video4linux").glob("video*")
    # A USB camera's further nodes carry metadata.
    firsts = [node for node in nodes if (node / "index").read_text().strip() == "0"]
    sensors = 0
    for node in sorted(firsts, key=lambda node: (len(node.name), node.name)):
        name, source = (node / "name").read_text(errors="replace").strip(), node.name[5:]
        if name.startswith("vi-output"):
            source, sensors = f"csi://{sensors}", sensors + 1
        if os.access(root / "dev" / node.name, os.R_OK | os.W_OK):
            yield Finding("Camera", "ok", f"{name}; try fas-edge run {source}")
        else:
            advice = (
                "run sudo usermod -aG video $USER and log in again, or give it to the container"
            )
            yield Finding("Camera", "problem", f"{name} may not be opened; {advice}.")
    if not firsts:
        advice = "plug one in, or give run an RTSP address or a video file"
        yield Finding("Camera", "note", f"no Video4Linux device; {advice}.")
