"""Check fas-edge on the Pythons and CPUs of embedded boards. See docs/embedded.md."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cpu_trials import Answers, judge, write_trials
from packaging.requirements import Requirement

from sdk import read_image
from sdk.bundle import Bundle
from sdk.media import DEMO_FOLDER

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ROOT = Path(__file__).resolve().parent.parent
PYPROJECT = ROOT / "pyproject.toml"
CACHE = Path(sys.prefix) / "targets"
PARTS = ("resolve", "oldest", "x86", "arm")
JETSON_KERNEL = "5.15.148-tegra"
RUNTIME_TESTS = (
    "attempt_rules", "bundle", "camera", "detector", "examples", "gates", "layering", "mobile",
    "readme", "stored_bundle", "streaming",
)  # fmt: skip


class Cpu(NamedTuple):
    """`saturates` marks those that sum pairs of 8-bit products in 16 bits."""

    name: str
    python: Sequence[str | Path]
    saturates: bool = False


def run(*command: str | Path, given: str | None = None, **variables: str) -> str:
    if not shutil.which(command[0]):
        sys.exit(f"{command[0]} is not installed; docs/embedded.md lists what is needed.")
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **variables}
    done = subprocess.run(
        command, input=given, env=environment, cwd=ROOT, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def uv(*arguments: str | Path, given: str | None = None, **variables: str) -> str:
    return run(sys.executable, "-m", "uv", "--quiet", *arguments, given=given, **variables)


def check_resolving() -> Iterator[tuple[bool, str]]:
    """uv cannot be told a kernel's name, so the markers that ask for it are settled here."""
    base = list(map(Requirement, tomllib.loads(PYPROJECT.read_text())["project"]["dependencies"]))
    for kernel, needs_opencv in (("6.1.0", True), (JETSON_KERNEL, False)):
        board = {"platform_release": kernel, "platform_machine": "aarch64"}
        wanted = [
            f"{r.name}{r.specifier}" for r in base if not r.marker or r.marker.evaluate(board)
        ]
        pins = uv(
            "pip", "compile", "-", "--no-header", "--no-annotate", "--only-binary", ":all:",
            "--python-version", "3.10", "--python-platform", "aarch64-manylinux_2_35",
            given="\n".join([*wanted, "numpy==1.26.*"]),
        ).split()  # fmt: skip
        shown = [pin for pin in pins if pin.startswith(("numpy", "onnxruntime", "opencv"))]
        has_opencv = any(pin.startswith("opencv") for pin in pins)
        yield has_opencv == needs_opencv, f"aarch64, Linux {kernel}: {', '.join(shown)}"


def oldest_python() -> Path:
    """Python 3.10, with the oldest release of each dependency that pyproject.toml admits."""
    python = CACHE / "oldest/bin/python"
    if not python.exists():
        uv("venv", "--clear", "--python", "3.10", CACHE / "oldest", PYENV_VERSION="3.10")
    install = ("pip", "install", "--python", python)
    uv(*install, "--resolution", "lowest-direct", "--upgrade", "-r", PYPROJECT)
    uv(*install, "pytest", "hypothesis", "onnx==1.16.*", "numpy==1.26.*")
    uv(*install, "--no-deps", "--editable", ROOT)
    return python


def check_oldest(python: Path) -> tuple[bool, str]:
    files = (f"tests/test_{name}.py" for name in RUNTIME_TESTS)
    summary = run(python, "-m", "pytest", "-q", *files).splitlines()[-1]
    return True, f"{_versions(python)}: {summary}"


def arm_python() -> Path:
    """A command that runs Python 3.10 as a Jetson would, on the CPU that QEMU_CPU names."""
    prefix, launcher = CACHE / "arm", CACHE / "arm-python"
    if not (prefix / "conda-meta/history").exists():
        run(
            "micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge",
            "--platform", "linux-aarch64",
            "python=3.10", "sysroot_linux-aarch64>=2.28", "libstdcxx",
        )  # fmt: skip
    site, sysroot = CACHE / "arm-packages", prefix / "aarch64-conda-linux-gnu/sysroot"
    run("qemu-aarch64", "--version")
    emulate = shlex.join([
        "qemu-aarch64", "-r", JETSON_KERNEL, "-L", str(sysroot),
        "-E", f"LD_LIBRARY_PATH={prefix}/lib", "-E", f"PYTHONPATH={ROOT}:{site}",
        f"{prefix}/bin/python3.10",
    ])  # fmt: skip
    launcher.write_text(f'#!/bin/sh\nexec {emulate} "$@"\n')
    launcher.chmod(0o755)
    # This OpenCV stands in for JetPack's, which the base install relies on.
    uv(
        "pip", "install", "--python", launcher, "--target", site, "--only-binary", ":all:",
        "-r", PYPROJECT, "opencv-python-headless==4.8.0.76",
    )  # fmt: skip
    return launcher


def check_cpus(
    cpus: Sequence[Cpu], bundle: Bundle, pictures: Sequence[Path]
) -> Iterator[tuple[bool, str]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        exact = write_trials(bundle, [read_image(path) for path in pictures], folder)

        def answers(*python: str | Path) -> Answers:
            run(*python, ROOT / "scripts/cpu_probe.py", folder, folder / "answers.npz")
            return dict(np.load(folder / "answers.npz"))

        native = answers(sys.executable)
        for cpu in cpus:
            found = answers(*cpu.python)
            passed, figures = judge(found, native=native, exact=exact, saturates=cpu.saturates)
            yield passed, f"{cpu.name}: {figures}"


def check(
    parts: Sequence[str], bundle: Bundle, pictures: Sequence[Path]
) -> Iterator[tuple[bool, str]]:
    cpus = []
    if "resolve" in parts:
        yield from check_resolving()
    if "oldest" in parts:
        python = oldest_python()
        yield check_oldest(python)
        cpus.append(Cpu("this CPU, oldest releases", [python]))
    if "x86" in parts:
        for model, note in (("Haswell", "AVX2, no VNNI"), ("Nehalem", "no AVX")):
            # -U drops any choice of kernels that was made for the real CPU.
            emulate = ["qemu-x86_64", "-U", "OPENBLAS_CORETYPE", "-cpu", model, sys.executable]
            cpus.append(Cpu(f"{model} ({note})", emulate, saturates=model == "Haswell"))
    if "arm" in parts:
        python = arm_python()
        for model, note in (("cortex-a76", "dot product"), ("cortex-a53", "no dot product")):
            cpus.append(Cpu(f"{model} ({note})", ["env", f"QEMU_CPU={model}", python]))
    if cpus:
        yield from check_cpus(cpus, bundle, pictures)


def _versions(python: Path) -> str:
    program = (
        "import platform, cv2, numpy, onnxruntime as ort\n"
        "print('Python', platform.python_version(), end=', ')\n"
        "print(*(f'{m.__name__} {m.__version__}' for m in (numpy, cv2, ort)), sep=', ')"
    )
    return run(python, "-c", program).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--bundle", type=Path, help="the INT8 bundle to score; else the starter")
    parser.add_argument("--pictures", type=Path, default=DEMO_FOLDER, help="a folder of faces")
    parser.add_argument("--most", type=int, default=8, help="how many of them, evenly spread")
    options = parser.parse_args()
    found = sorted(p for p in options.pictures.rglob("*") if p.suffix.lower() in (".jpg", ".png"))
    count = min(options.most, len(found))
    pictures = [found[index * len(found) // count] for index in range(count)]
    failed = False
    for passed, line in check(options.only, Bundle.load(options.bundle), pictures):
        print("ok    " if passed else "FAILED", line, flush=True)
        failed |= not passed
    sys.exit(failed)


if __name__ == "__main__":
    main()
