import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sdk.backends.tensorrt.kernel import SOURCE

FAKES = Path(__file__).with_name("fakes")
BINDINGS = {"10": "10.3.0", "11": "11.4.0.106"}
# All that the bindings want of TensorRT's libraries before they will import.
SYMBOLS = (
    "createInferBuilder_INTERNAL createInferRefitter_INTERNAL createInferRuntime_INTERNAL "
    "createNvOnnxParserRefitter_INTERNAL createNvOnnxParser_INTERNAL getBuilderPluginRegistry "
    "getNvOnnxParserVersion getPluginRegistry initLibNvInferPlugins"
)


@pytest.fixture(scope="session")
def fake_libraries(tmp_path_factory):
    """A folder with the fake CUDA driver, the plugin host and empty TensorRT libraries."""
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("needs Linux and g++")
    folder = tmp_path_factory.mktemp("libraries")
    empty = "".join(f'extern "C" void* {name}() {{ return 0; }}\n' for name in SYMBOLS.split())
    (folder / "empty.cpp").write_text(empty)
    for source, library in (
        (FAKES / "driver.cpp", "libcuda.so.1"),
        (FAKES / "plugin_host.cpp", "libplugin_host.so"),
        (folder / "empty.cpp", "empty.so"),
    ):
        flags = ["-std=c++17", "-O1", "-shared", "-fPIC", f"-I{SOURCE.parent}"]
        subprocess.run(["g++", *flags, source, "-o", folder / library], check=True)
    for name in ("nvinfer", "nvinfer_plugin", "nvonnxparser"):
        for major in BINDINGS:
            shutil.copy(folder / "empty.so", folder / f"lib{name}.so.{major}")
    return folder


@pytest.fixture(scope="session")
def fake_gpu(fake_libraries):
    """The environment of a process that has a fake GPU, under TensorRT's real bindings."""

    def environment(major, cache, faults=""):
        bindings = Path(sys.prefix, "tensorrt-bindings", BINDINGS[major])
        if not bindings.is_dir():
            pytest.skip("needs TensorRT's bindings, which scripts/test installs")
        return {
            "PYTHONPATH": os.pathsep.join(map(str, (FAKES, bindings, FAKES.parents[2]))),
            "LD_LIBRARY_PATH": str(fake_libraries),
            "FAS_EDGE_CACHE": str(cache),
            "FAKE_FAULTS": faults,
        }

    return environment


@pytest.fixture(scope="session")
def run_with():
    """Call a function of tests.gpu.scenarios in a new process, and return its standard error."""

    def run(environment, scenario):
        done = subprocess.run(
            [sys.executable, "-c", f"from tests.gpu import scenarios; scenarios.{scenario}()"],
            capture_output=True,
            text=True,
            env={**os.environ, **environment},
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stderr

    return run
