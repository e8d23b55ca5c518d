"""What a machine without TensorRT, or without a GPU, is told."""

import sys

import pytest

from deploy.doctor import system
from deploy.doctor.run import examine
from sdk.capture.address import has_gstreamer

RELEASE = "# R{} (release), REVISION: {}, GCID: 1, BOARD: generic, EABI: aarch64\n"


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


@pytest.mark.parametrize("hidden", [[], ["tensorrt", "tensorrt_rtx", "pycuda", "onnx", "torch"]])
@pytest.mark.parametrize("command", ["build-engine", "check --demo --backend tensorrt"])
def test_one_line_names_tensorrt_and_how_to_get_it(cli, tmp_path, hidden, command):
    write_files(
        tmp_path, {"sitecustomize.py": f"import sys; sys.modules.update(dict.fromkeys({hidden}))"}
    )
    env = {"PYTHONPATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}

    done = cli(*command.split(), env=env, expect=1)

    [line] = done.stderr.splitlines()
    assert "TensorRT" in line and ("nvidia-jetpack" in line or "driver" in line)
    assert not done.stdout


@pytest.mark.parametrize(
    ("release", "status", "detail"),
    [
        (RELEASE.format(35, "4.1"), "problem", "5 (Jetson Linux 35.4.1) is too old"),
        (RELEASE.format(36, "3.0"), "problem", "flash JetPack 6.1"),
        (RELEASE.format(36, "4.3"), "ok", "6 (Jetson Linux 36.4.3)"),
        (RELEASE.format(39, "2.0"), "ok", "7 (Jetson Linux 39.2.0)"),
        ("", "note", "unknown"),
    ],
)
def test_the_doctor_reads_the_jetpack_release(tmp_path, release, status, detail):
    write_files(tmp_path, {"etc/nv_tegra_release": release, "proc/device-tree/model": "Orin\0"})

    board, jetpack, _ = system.board(tmp_path)

    assert board.detail.startswith("Orin; ")
    assert jetpack.status == status and detail in jetpack.detail


def test_the_doctor_names_each_camera_as_run_takes_it(tmp_path):
    nodes = {0: ("vi-output, imx219", 0), 2: ("Webcam", 0), 3: ("Webcam", 1), 10: ("Locked", 0)}
    for number, (name, index) in nodes.items():
        folder = tmp_path / f"sys/class/video4linux/video{number}"
        write_files(folder, {"name": f"{name}\n", "index": f"{index}\n"})
    write_files(tmp_path / "dev", {"video0": "", "video2": ""})

    csi, usb, locked = system.cameras(tmp_path)

    assert csi.detail.endswith("run csi://0") and usb.detail.endswith("run 2")
    assert locked.status == "problem" and "usermod" in locked.detail


def test_a_missing_library_is_a_problem_only_on_a_jetson(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycuda.driver", None)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)

    def problems():
        return {f.topic for f in examine(None, root=tmp_path) if f.status == "problem"}

    assert not problems()
    write_files(tmp_path, {"etc/nv_tegra_release": RELEASE.format(36, "4.3")})
    assert problems() == {"TensorRT", "pycuda"} | (set() if has_gstreamer() else {"OpenCV"})


def test_the_doctor_works_without_opencv(cli, tmp_path):
    write_files(tmp_path, {"cv2.py": "raise ImportError('numpy.core.multiarray failed')"})

    done = cli("doctor", env={"PYTHONPATH": str(tmp_path)}, expect=1)

    assert "OpenCV      will not load (numpy.core" in done.stdout
