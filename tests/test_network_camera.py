"""A real stream, served by ffmpeg on this machine."""

import gc
import shutil
import signal
import socket
import subprocess
import threading
import time

import cv2
import pytest

from sdk import Camera, CameraError, Reason
from tests.scenes import filmed, person, write_video

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
PASSWORD = "s3cret"
FPS, FRAMES = 30, 120


class Server:
    def __init__(self, video):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.host = f"127.0.0.1:{probe.getsockname()[1]}"
        self.video, self.url = video, f"http://admin:{PASSWORD}@{self.host}/live"

    def start(self):
        source = ["-re", "-stream_loop", "20", "-i", self.video, "-c", "copy"]
        sink = ["-f", "mpjpeg", "-listen", "1", f"http://{self.host}/live"]
        self.process = subprocess.Popen(["ffmpeg", "-nostdin", "-v", "quiet", *source, *sink])

    def connect(self, **options):
        for _ in range(100):
            try:
                return Camera(self.url, **options)
            except CameraError:
                time.sleep(0.1)
        pytest.fail("ffmpeg never began to serve")

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def numbered_video(tmp_path_factory):
    """Each frame's number is the brightness of its corner."""
    frames = filmed(person(), FRAMES)
    for number, frame in enumerate(frames):
        frame[-32:, :32] = 2 * number
    return write_video(tmp_path_factory.mktemp("stream") / "numbered.avi", frames, FPS)


@pytest.fixture
def server(numbered_video):
    server = Server(numbered_video)
    server.start()
    yield server
    server.kill()


def camera_threads():
    return [thread for thread in threading.enumerate() if thread.name == "fas-edge camera"]


def test_verdicts_resume_after_the_server_is_killed_and_restarted(detector, server, caplog, capfd):
    with server.connect(timeout_s=30) as camera:
        decisions = (result for result in detector.stream(camera) if result.is_decision)
        before = next(decisions)
        server.kill()
        time.sleep(1.2)
        restarted_s = time.monotonic()
        server.start()
        after = next(result for result in decisions if result.timestamp_s > restarted_s)

    assert before.is_live and after.is_live
    assert f"Lost http://***@{server.host}/live; reconnecting" in caplog.text
    assert PASSWORD not in caplog.text + "".join(capfd.readouterr()) + repr(camera)
    assert not camera_threads()


def test_a_slow_consumer_skips_frames_instead_of_lagging(server):
    with server.connect() as camera:
        time.sleep(1)
        seen = []
        for _ in range(7):
            frame = camera.read()
            seen.append((time.monotonic(), cv2.mean(frame.bgr[-24:, :24])[0] / 2))
            time.sleep(10 / FPS)

    (first_s, first_number), (last_s, last_number) = seen[0], seen[-1]
    assert (last_number - first_number) % FRAMES == pytest.approx((last_s - first_s) * FPS, abs=15)


def test_timeouts_hold_while_a_read_hangs(detector, server):
    with server.connect(timeout_s=2) as camera:
        server.process.send_signal(signal.SIGSTOP)
        while camera.read(0.3):
            pass

        assert detector.verify(camera, timeout_s=0.2).reason is Reason.TIMEOUT
        with pytest.raises(CameraError, match="No frame from") as raised:
            list(detector.stream(camera))
        assert PASSWORD not in str(raised.value)
        server.kill()


def test_a_forgotten_camera_lets_go_of_its_thread(server):
    server.connect()
    gc.collect()

    assert not camera_threads()


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_a_server_that_never_answers_is_an_error_without_the_password(cli, scheme):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"{scheme}://admin:{PASSWORD}@127.0.0.1:{mute.getsockname()[1]}/live"

        done = cli("run", url, "--timeout", 0.3, expect=1)

    assert "Cannot open" in done.stderr and PASSWORD not in done.stderr
