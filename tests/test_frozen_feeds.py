"""A frozen picture through a real codec, whose key frames and rate control keep changing it."""

import shutil
import subprocess

import numpy as np
import pytest

from sdk import Camera, LivenessDetector, Reason
from tests.scenes import filmed, person, timed

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
QUALITIES = [
    "-crf 14 -g 5",
    "-crf 23 -g 15",
    "-crf 33 -g 5",
    "-b:v 2M -g 1",
    "-b:v 300k -maxrate 300k -bufsize 150k -g 15",
    "-b:v 500k -maxrate 500k -bufsize 30k -g 15 -intra-refresh 1",
]
[FROZEN] = filmed(person(), 1)


@pytest.fixture(scope="module")
def detectors():
    return [LivenessDetector(window=window) for window in (2, 3, 5, None)]


def through_h264(frames, quality, folder):
    source = "ffmpeg -v error -f rawvideo -pix_fmt bgr24 -s 640x480 -r 30 -i -"
    codec = f"-c:v libx264 -preset veryfast -tune zerolatency -threads 1 -pix_fmt yuv420p {quality}"
    command = [*source.split(), *codec.split(), folder / "sent.mp4"]
    subprocess.run(command, input=b"".join(frame.tobytes() for frame in frames), check=True)
    with Camera(folder / "sent.mp4") as video:
        return list(iter(video.read, None))


@pytest.mark.parametrize("quality", QUALITIES)
def test_codec_noise_alone_never_gives_live(detectors, quality, tmp_path):
    frames = through_h264([FROZEN] * 64, quality, tmp_path)

    for detector in detectors:
        reasons = {result.reason for result in detector.stream(frames)}
        assert reasons == {Reason.CHECKING, Reason.FROZEN_FEED}
    assert not detectors[0].verify(frames)


@pytest.mark.parametrize("quality", QUALITIES[2::2])
def test_a_face_that_sways_by_a_pixel_passes_the_same_codec(detectors, quality, tmp_path):
    frames = through_h264(filmed(person(), 15), quality, tmp_path)

    assert all(detector.verify(frames) for detector in detectors)


def test_live_ends_when_the_feed_freezes(detector, tmp_path):
    frames = through_h264(filmed(person(), 15) + [FROZEN] * 75, QUALITIES[4], tmp_path)

    results = list(detector.stream(frames))

    assert any(results[:15]) and not any(results[76:])


def test_a_motionless_face_passes_on_sensor_noise(detector):
    noise = np.random.default_rng(0).normal(0, 2, (10, 480, 640, 3))

    assert detector.verify(timed((person() + noise).clip(0, 255).astype(np.uint8)))
