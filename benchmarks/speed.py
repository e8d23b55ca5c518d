"""Measure every speed target in one run, beside a peer, and print the table of docs/speed.md.

python benchmarks/speed.py SAMPLES_CSV CLIPS_CSV PEERS_PY

Needs Linux and ffmpeg. Exits with 1 if a target is missed. Run it on an idle machine:
frames are timed in CPU time, but whole processes by the clock on the wall.
"""

from __future__ import annotations

import os
import platform
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import onnxruntime
from peer import load_peers

from deploy.benchmark.run import without_int8
from sdk import Camera, Frame, LivenessDetector, read_image
from sdk.bundle import Bundle
from sdk.dataset import read_dataset
from sdk.preprocess import Image, crop_face, model_input

ROUNDS, STARTS, JOBS = 11, 7, 5
PICTURES, VIDEO_FRAMES = 2000, 4000
# GNU time is not everywhere, and a child's ru_maxrss starts at its parent's.
PEAK = (
    "import atexit; atexit.register(lambda: "
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))\n"
)
PYTHON_CHECK = (
    "import sys, sdk; print(sdk.LivenessDetector().check(sdk.read_image(sys.argv[1])), flush=True)"
)
COMMAND = "from deploy.cli.main import main; main()"
# Installed packages are byte-compiled, and users tune neither threads nor the allocator.
USERS_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("PYTHONDONTWRITEBYTECODE", "OMP_", "MALLOC_"))
}


class Row(NamedTuple):
    what: str
    measured: str
    target: str
    met: bool


def take_turns(
    rounds: int, clock: Callable[[], float] = time.process_time, **jobs: Callable[[], object]
) -> dict[str, float]:
    """Each job's median seconds. They alternate, so that a slow spell falls on them all."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            started_s = clock()
            job()
            seconds[name].append(clock() - started_s)
    return {name: statistics.median(times_s) for name, times_s in seconds.items()}


def each(judge: Callable[[Image], object], pictures: Sequence[Image]) -> Callable[[], None]:
    def job() -> None:
        for picture in pictures:
            judge(picture)

    return job


def streaming(detector: LivenessDetector, clips: Sequence[Sequence[Frame]]) -> Callable[[], int]:
    return lambda: sum(1 for clip in clips for _ in detector.stream(clip))


def ratio_row(what: str, ours: float, other: float, *, unit: str, faster: float) -> Row:
    measured = f"{ours:.2f} against {other:.2f} {unit}: {other / ours:.2f}x as fast"
    return Row(what, measured, f"at least {faster}x", other / ours >= faster)


def cost_row(what: str, ours: float, other: float, *, unit: str, most: float) -> Row:
    measured = f"{ours:.2f} against {other:.2f} {unit}: {ours / other:.2f}x the time"
    return Row(what, measured, f"under {most}x", ours / other < most)


def frame_rows(
    peer: Callable[[Image], object],
    stills: list[Image],
    clips: list[list[Frame]],
    empty_rooms: list[Image],
) -> Iterator[Row]:
    detector, filmed = LivenessDetector(), [frame.bgr for clip in clips for frame in clip]
    scored = count_scored(clips)
    idle = [[Frame(room, index / 30) for index, room in enumerate(empty_rooms)]]
    took = take_turns(
        ROUNDS,
        stream=streaming(detector, clips),
        peer=each(peer, filmed),
        idle=streaming(detector, idle),
    )
    stream_ms, peer_ms = (1000 * took[name] / len(filmed) for name in ("stream", "peer"))
    what = f"`stream` against the peer, {len(filmed)} frames of 640x480, {scored} scored"
    yield ratio_row(what, stream_ms, peer_ms, unit="ms", faster=4)
    idle_ms = 1000 * took["idle"] / len(empty_rooms)
    yield cost_row("`stream` with no face, against busy", idle_ms, stream_ms, unit="ms", most=1)

    took = take_turns(ROUNDS, check=each(detector.check, stills), peer=each(peer, stills))
    what = f"`check` against the peer, {len(stills)} stills of 640x480"
    yield ratio_row(what, *(1000 * s / len(stills) for s in took.values()), unit="ms", faster=3)

    # Boxed in, not stretched, so that both sizes show the same faces.
    small = [clip[:50] for clip in clips]
    large = [[Frame(widened(bgr), at_s) for bgr, at_s in clip] for clip in small]
    count_scored(large)
    pictures = [[frame.bgr for clip in size for frame in clip] for size in (large, small)]
    for name, jobs in (
        ("stream", [streaming(detector, size) for size in (large, small)]),
        ("check", [each(detector.check, size) for size in pictures]),
    ):
        took = take_turns(ROUNDS, large=jobs[0], small=jobs[1])
        times_ms = (1000 * seconds / len(pictures[0]) for seconds in took.values())
        yield cost_row(f"`{name}`, 1920x1080 against 640x480", *times_ms, unit="ms", most=1.5)


def widened(frame_bgr: Image) -> Image:
    tall = cv2.resize(frame_bgr, (1440, 1080))
    return cv2.copyMakeBorder(tall, 0, 0, 240, 240, cv2.BORDER_REPLICATE)


def count_scored(clips: list[list[Frame]]) -> int:
    """How many frames `stream` gives the model, having checked that it skips no usable one."""
    detector, calls = LivenessDetector(), []
    usable = sum(detector.check(frame.bgr).score is not None for clip in clips for frame in clip)
    score = detector._pipeline.score
    detector._pipeline.score = lambda crop: calls.append(1) or score(crop)
    frames = streaming(detector, clips)()
    # A tracked box may fall on the other side of a gate now and then.
    if len(calls) < max(0.99 * usable, frames / 2):
        sys.exit(f"stream scored {len(calls)} of {frames} frames, so its time would mean nothing.")
    return len(calls)


def precision_row(stills: list[Image]) -> Row:
    bundle = Bundle.load()
    int8, fp32 = LivenessDetector(bundle), LivenessDetector(without_int8(bundle))
    crops = [
        model_input(crop_face(still, box, bundle.crop))
        for still in stills
        for box in int8.find_faces(still)[:1]
    ]
    took = take_turns(
        ROUNDS, int8=each(int8._pipeline.model, crops), fp32=each(fp32._pipeline.model, crops)
    )
    times_ms = (1000 * seconds / len(crops) for seconds in took.values())
    return ratio_row("The liveness model, INT8 against FP32", *times_ms, unit="ms", faster=1.5)


def children_cpu_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def start_row(
    what: str, program: str, *arguments: object, most_s: float, most_mb: float | None = None
) -> Row:
    """From a new process's start to its first line. The CPU time includes its exit."""
    command = [sys.executable, "-c", PEAK + program, *map(str, arguments)]
    starts = []
    for _ in range(STARTS):
        started_s, spent_s = time.perf_counter(), children_cpu_s()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=USERS_ENVIRONMENT) as process:
            process.stdout.readline()
            seconds = time.perf_counter() - started_s
            peak_mb = int(process.stdout.read().split()[-1]) / 1024
        if process.returncode:
            sys.exit(f"{command} failed.")
        starts.append((seconds, children_cpu_s() - spent_s, peak_mb))
    seconds, cpu_s, peak_mb = map(statistics.median, zip(*starts, strict=True))
    return Row(
        what,
        f"{seconds:.2f} s ({cpu_s:.2f} s of CPU), {peak_mb:.0f} MB",
        f"at most {most_s} s" + (f", {most_mb} MB" if most_mb else ""),
        seconds <= most_s and (most_mb is None or peak_mb <= most_mb),
    )


def fas_edge(*arguments: object) -> Callable[[], object]:
    command = [sys.executable, "-c", COMMAND, *map(str, arguments)]
    return lambda: subprocess.check_output(command, env=USERS_ENVIRONMENT)


def start_up_rows(picture: Path) -> Iterator[Row]:
    what, limits = "Process start to first result", {"most_s": 0.3, "most_mb": 110}
    yield start_row(f"{what}, Python", PYTHON_CHECK, picture, **limits)
    yield start_row(f"{what}, `fas-edge check`", COMMAND, "check", picture, **limits)
    yield start_row("`fas-edge --help`", COMMAND, "--help", most_s=0.2)


def overlap_row(what: str, **jobs: Callable[[], object]) -> Row:
    took = take_turns(JOBS, time.perf_counter, **jobs)
    ratio = took["whole"] / max(took["decode"], took["score"])
    measured = "{whole:.2f} s against decoding {decode:.2f} s, scoring {score:.2f} s".format(**took)
    return Row(what, f"{measured}: {ratio:.2f}x", "at most 1.3x the slower", ratio <= 1.3)


def command_rows(paths: list[Path], clips: list[list[Frame]], folder: Path) -> Iterator[Row]:
    detector = LivenessDetector()
    (folder / "pictures").mkdir()
    copies = [folder / "pictures" / f"{index:04}.jpg" for index in range(PICTURES)]
    for index, copy in enumerate(copies):
        shutil.copy(paths[index % len(paths)], copy)
    stills = [read_image(path) for path in paths]
    yield overlap_row(
        f"`fas-edge check`, {PICTURES:,} JPEG files",
        whole=fas_edge("check", folder / "pictures"),
        decode=each(read_image, copies),
        score=each(detector.check, [stills[index % len(stills)] for index in range(PICTURES)]),
    )

    video, once = long_video(clips, folder)
    frames = [Frame(once[index % len(once)], index / 30) for index in range(VIDEO_FRAMES)]
    yield overlap_row(
        f"`fas-edge run`, {VIDEO_FRAMES:,} frames of 640x480 H.264",
        whole=fas_edge("run", video, "--no-preview"),
        decode=lambda: sum(1 for _ in Camera(video)),
        score=streaming(detector, [frames]),
    )


def long_video(clips: list[list[Frame]], folder: Path) -> tuple[Path, list[Image]]:
    """The clips joined and looped, and the decoded frames of one loop."""
    once, looped = folder / "once.mp4", folder / "long.mp4"
    encode = "ffmpeg -v error -f rawvideo -pix_fmt bgr24 -s 640x480 -r 30 -i - -c:v libx264"
    raw = b"".join(frame.bgr.tobytes() for clip in clips for frame in clip)
    options = ["-preset", "veryfast", "-pix_fmt", "yuv420p", "-bf", "0", once]
    subprocess.run([*encode.split(), *options], input=raw, check=True)
    loop = ["-stream_loop", "-1", "-i", once, "-c", "copy", "-frames:v", str(VIDEO_FRAMES), looped]
    subprocess.run(["ffmpeg", "-v", "error", *loop], check=True)
    return looped, list(Camera(once))


def vga_clips(clips_csv: Path) -> list[list[Frame]]:
    """Every clip that was filmed at 640x480, decoded."""
    clips = []
    for sample in read_dataset(clips_csv):
        with Camera(sample.path) as video:
            if (first := video.read()).bgr.shape[:2] == (480, 640):
                clips.append([first, *iter(video.read, None)])
    return clips


def machine() -> str:
    processor = Path("/proc/cpuinfo").read_text()
    name = processor.partition("model name")[2].partition("\n")[0].strip("\t :")
    integers = "with VNNI" if "vnni" in processor else "without VNNI"
    return (
        f"{name or platform.machine()} {integers}, {os.cpu_count()} cores, Python "
        f"{platform.python_version()}, onnxruntime {onnxruntime.__version__}, OpenCV "
        f"{cv2.__version__}; load average {os.getloadavg()[0]:.1f} at the start."
    )


def main(samples_csv: Path, clips_csv: Path, peers_py: Path) -> None:
    caption = machine()
    cv2.setNumThreads(1)
    scenes = [s for s in read_dataset(samples_csv) if s.columns["framing"] == "scene"]
    paths = [sample.path for sample in scenes if sample.split == "dev"]
    stills, clips = [read_image(path) for path in paths], vga_clips(clips_csv)
    detector = LivenessDetector()
    things = sorted((samples_csv.parent / "no_face").glob("*.jpg"))[:200]
    rooms = [cv2.resize(read_image(path), (640, 480)) for path in things]
    rooms = [room for room in rooms if not detector.find_faces(room)]

    rows = list(frame_rows(load_peers(peers_py).tuned_pipeline, stills, clips, rooms))
    rows += [precision_row(stills), *start_up_rows(paths[0])]
    del stills, rooms
    with tempfile.TemporaryDirectory() as folder:
        rows += command_rows(paths, clips, Path(folder))
    print(f"{caption}\n\n| What | Measured | Target |\n|---|---|---|")
    for what, measured, target, met in rows:
        print(f"| {what} | {measured} | {target}{'' if met else ': **missed**'} |")
    sys.exit(not all(row.met for row in rows))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
