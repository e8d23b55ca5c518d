"""Our own logic from end to end, on a fake GPU under the real 10.3 and 11.x bindings."""

import json
import shutil
from dataclasses import replace

import pytest

from sdk.backends.engine_cache import Engine
from sdk.bundle import Bundle


@pytest.fixture(scope="module")
def first_build(cli, fake_gpu, tmp_path_factory):
    cache = tmp_path_factory.mktemp("home") / "cache"
    done = cli("build-engine", "--json", env=fake_gpu("10", cache))
    return cache, json.loads(done.stdout)


@pytest.fixture
def cache(first_build, tmp_path):
    return shutil.copytree(first_build[0], tmp_path / "cache")


def only_engine(cache):
    [path] = cache.glob("*.engine")
    return path


@pytest.mark.parametrize("major", ["10", "11"])
@pytest.mark.parametrize("scenario", ["names_exist", "plugin_lives_its_whole_life"])
def test_against_the_real_bindings(run_with, fake_gpu, tmp_path, major, scenario):
    run_with(fake_gpu(major, tmp_path), scenario)


def test_auto_checks_both_and_keeps_the_faster(first_build):
    cache, report = first_build
    native, plugin = report["trials"]

    assert native["problem"] is plugin["problem"] is None
    assert plugin["stray"] == pytest.approx(native["stray"], abs=1e-3)
    assert report["latency_ms"] == min(native["latency_ms"], plugin["latency_ms"])
    assert Engine.load(only_engine(cache)).fbc == report["fbc"]
    assert cache.stat().st_mode & 0o077 == 0
    # The fake adds a dot at each build, so the second started from the first one's timings.
    assert [path.read_bytes() for path in cache.glob("*.timings")] == [b".."]


@pytest.mark.parametrize(
    "scenario", ["threads_share_an_engine", "faults_are_errors_and_all_is_freed"]
)
def test_the_detector_on_an_engine(run_with, fake_gpu, cache, scenario):
    run_with(fake_gpu("10", cache), scenario)


def test_with_no_engine_the_default_imports_no_gpu_library(run_with, fake_gpu, tmp_path):
    assert run_with(fake_gpu("10", tmp_path), "the_cpu_needs_no_gpu_library") == ""


def test_another_models_engine_is_not_used(run_with, fake_gpu, cache):
    path = only_engine(cache)
    path.rename(path.with_name(path.name.replace(Bundle.load().model_id, "0" * 16)))

    assert "build-engine" in run_with(fake_gpu("10", cache), "the_cpu_needs_no_gpu_library")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("upgrade", "stale (TensorRT was 10.3.0 and is 11.4.0.106); run `fas-edge build-engine`"),
        ("damage", "damaged"),
        ("unchecked", "no TensorRT engine"),
    ],
)
def test_an_unfit_engine_warns_by_default_and_fails_if_demanded(
    cli, fake_gpu, cache, change, message
):
    path, env = only_engine(cache), fake_gpu("11" if change == "upgrade" else "10", cache)
    if change == "damage":
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    elif change == "unchecked":
        replace(Engine.load(path), checked=False).save(path)

    warned = cli("check", "--demo", env=env)
    refused = cli("check", "--demo", "--backend", "tensorrt", env=env, expect=1)

    assert "LIVE" in warned.stdout and "on the CPU" in warned.stderr and message in warned.stderr
    assert not refused.stdout and message in refused.stderr


def test_a_straying_engine_is_not_kept_and_the_old_one_stays(cli, fake_gpu, cache):
    before = only_engine(cache).read_bytes()

    done = cli("build-engine", "--fbc", "native", env=fake_gpu("10", cache, "lenient"), expect=1)

    assert "No engine was kept" in done.stderr and "stray" in done.stderr
    assert only_engine(cache).read_bytes() == before


def test_a_build_survives_an_abort_a_typing_failure_and_bad_timings(cli, fake_gpu, cache):
    [timings] = cache.glob("*.timings")
    timings.write_text("damaged")

    done = cli("build-engine", env=fake_gpu("10", cache, "plugin-aborts no-strong-typing"))

    assert "INT8 plugin: TensorRT's process died (Aborted: Assertion failed" in done.stdout
    assert "Kept INT8 native as" in done.stdout and not done.stderr
    assert timings.read_bytes() == b"."


def test_11_has_no_weak_typing_to_fall_back_on(cli, fake_gpu, tmp_path):
    env = fake_gpu("11", tmp_path, "no-strong-typing")

    done = cli("build-engine", "--fbc", "native", env=env, expect=1)

    assert "could not build the model (No tactic for this type)" in done.stderr


def test_an_engine_from_elsewhere_is_checked_before_use(cli, fake_gpu, cache, tmp_path):
    engine, sent = Engine.load(only_engine(cache)), tmp_path / "sent.engine"
    env = fake_gpu("10", tmp_path / "kiosk")
    replace(engine, model_id="0" * 16).save(sent)
    assert "another model" in cli("build-engine", "--from", sent, env=env, expect=1).stderr
    replace(engine, checked=False).save(sent)

    cli("build-engine", "--from", sent, env=env)

    assert Engine.load(only_engine(tmp_path / "kiosk")) == engine


@pytest.mark.parametrize(
    ("setting", "message"),
    [({"CUDA_VISIBLE_DEVICES": ""}, "none answers"), ({"FAKE_VERSION": "8.6.2"}, "JetPack 6.1")],
)
def test_an_unfit_device_is_explained(cli, fake_gpu, tmp_path, setting, message):
    done = cli("build-engine", env=fake_gpu("10", tmp_path) | setting, expect=1)

    assert "TensorRT" in done.stderr and message in done.stderr


def test_the_self_test_tries_every_mode_and_keeps_none(cli, fake_gpu, tmp_path):
    findings = json.loads(
        cli("doctor", "--self-test", "--json", env=fake_gpu("11", tmp_path)).stdout
    )

    tried = [f["detail"].split(":")[0] for f in findings if "logits differ" in f["detail"]]
    assert tried == [f"{p} {fbc}" for p in ("INT8", "FP16", "FP32") for fbc in ("native", "plugin")]
    assert not list(tmp_path.glob("*.engine"))


def test_the_doctor_finds_a_stale_engine(cli, fake_gpu, cache):
    assert "runs on the GPU" in cli("doctor", env=fake_gpu("10", cache)).stdout
    assert "stale" in cli("doctor", env=fake_gpu("11", cache), expect=1).stdout
