"""The package as it is handed over: built, installed and run away from the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("sdk", "train", "quantize", "deploy")
ASSETS = {
    "sdk/starter.fas",
    "sdk/py.typed",
    "sdk/backends/tensorrt/fbc_pool.cu",
    "sdk/demo/astronaut.jpg",
    "sdk/demo/simulated_replay.jpg",
    "sdk/demo/CREDITS.md",
    "deploy/site/report.html",
}


def run(*command, cwd):
    away = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output(command, text=True, cwd=cwd, env=away)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "hatchling", "build", "--directory", folder, cwd=ROOT)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


def test_the_wheel_and_the_sdist_hold_every_module_and_asset(built):
    modules = (path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    wanted = ASSETS | {path.relative_to(ROOT).as_posix() for path in modules}

    with zipfile.ZipFile(built["wheel"]) as wheel, tarfile.open(built["sdist"]) as sdist:
        in_wheel = set(wheel.namelist())
        in_sdist = {name.partition("/")[2] for name in sdist.getnames()}

    assert not wanted - in_wheel
    assert not {*wanted, "LICENSE", "README.md"} - in_sdist
    assert {name.split("/")[0] for name in in_wheel if ".dist-info/" not in name} == set(PACKAGES)
    assert any(name.endswith("/LICENSE") for name in in_wheel)


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_an_install_judges_the_demo_outside_the_checkout(source, built, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    # Borrowed dependencies keep this offline. Python reads no .pth file in a borrowed folder, so
    # the checkout's editable install stays out of sight.
    [site] = home.glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--no-compile")
    requirement = built.get(source, f"git+{ROOT.as_uri()}")

    run(python, "-m", "pip", "install", "--ignore-installed", *offline, requirement, cwd=tmp_path)

    checked = json.loads(run(home / "bin/fas-edge", "check", "--demo", "--json", cwd=tmp_path))
    assert [picture["verdict"] for picture in checked] == ["LIVE", "SPOOF"]
    assert all(Path(picture["path"]).is_relative_to(home) for picture in checked)
