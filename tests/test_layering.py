"""Who may import whom."""

import ast
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TORCH = {"torch", "torchvision", "timm"}
FORBIDDEN = {
    "sdk": {"train", "quantize", "deploy", *TORCH},
    "quantize": {"train", "deploy", *TORCH},
    "train": {"quantize", "deploy"},
    "deploy": {"train", "quantize", *TORCH},
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")[0]


def modules_loaded_by(program):
    program += "\nimport sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


@pytest.mark.parametrize("package", FORBIDDEN)
def test_packages_keep_to_their_layer(package):
    for path in (ROOT / package).rglob("*.py"):
        forbidden = TORCH if "cli" in path.relative_to(ROOT).parts else FORBIDDEN[package]
        assert not forbidden & set(imported_by(path)), path


def test_a_verdict_needs_no_torch():
    loaded = modules_loaded_by(
        "import sdk, sdk.media\n"
        "portrait = sdk.read_image(sdk.media.DEMO_FOLDER / 'astronaut.jpg')\n"
        "assert sdk.LivenessDetector().check(portrait)"
    )

    assert "onnxruntime" in loaded and not {"onnx", *TORCH} & loaded


def test_the_base_install_brings_no_torch():
    base = [line for line in requires("fas-edge") if "extra ==" not in line]

    assert base and not [line for line in base if line.startswith(tuple(TORCH))]


def test_help_loads_no_heavy_library():
    assert not {"numpy", "cv2", "onnxruntime"} & modules_loaded_by(
        "from deploy.cli.main import program; program()"
    )
