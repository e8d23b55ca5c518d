"""Video files and addresses."""

import shutil
import subprocess

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdk import Camera, CameraError
from sdk.capture import address
from sdk.capture.address import parse_address, redact
from tests.scenes import filmed, person, write_video

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")


def ffmpeg(*arguments):
    return subprocess.check_output(["ffmpeg", "-v", "error", *map(str, arguments)])


def test_a_file_gives_every_frame_with_its_time(tmp_path):
    path = write_video(tmp_path / "clip.mp4", filmed(person(), 12), fps=20)

    with Camera(path.rename(tmp_path / "10:30 ! é 100%d.MP4")) as video:
        times_s = [frame.timestamp_s for frame in iter(video.read, None)]

    assert times_s == pytest.approx([index / 20 for index in range(12)])
    assert video.ended and not video.is_live and list(video) == []


def test_a_phone_video_comes_upright(detector, tmp_path):
    sideways = [cv2.rotate(frame, cv2.ROTATE_90_CLOCKWISE) for frame in filmed(person(), 12)]
    stored = bytearray(write_video(tmp_path / "stored.mp4", sideways).read_bytes())
    # A phone records the turn in the track header's matrix, of 16.16 fixed-point numbers.
    matrix = stored.index(b"tkhd") + 44
    quarter_turn = (0, -1 << 16, 0, 1 << 16, 0)
    stored[matrix : matrix + 20] = b"".join(n.to_bytes(4, "big", signed=True) for n in quarter_turn)
    (tmp_path / "phone.mov").write_bytes(stored)

    result = detector.verify(Camera(tmp_path / "phone.mov"))

    assert result.is_live and result.frame.shape == (480, 640, 3)


@needs_ffmpeg
def test_a_browser_webm_with_no_frame_count_plays(live_video, tmp_path):
    # Written to a pipe, as a browser's recorder does, a webm cannot state its length.
    recording = ffmpeg(
        "-i", live_video, "-c:v", "libvpx", "-deadline", "realtime", "-f", "webm", "-live", 1, "-"
    )
    (tmp_path / "browser.webm").write_bytes(recording)

    assert cv2.VideoCapture(str(tmp_path / "browser.webm")).get(cv2.CAP_PROP_FRAME_COUNT) != 30
    assert len(list(Camera(tmp_path / "browser.webm"))) == 30


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (63, "Cannot open camera 63; check that it is plugged in"),
        ("/dev/video63", "Cannot open camera /dev/video63"),
        ("missing.mp4", "no video file 'missing.mp4'"),
        ("csi://front", "write csi://0"),
        ("rtsp://admin:p@127.0.0.1/ss@127.0.0.1/live", "ambiguous.*%2F"),
        (None, "not NoneType"),
        (1.5, "not float"),
    ],
)
def test_a_bad_source_names_its_fault(source, message):
    with pytest.raises(CameraError, match=message):
        Camera(source)


@pytest.mark.skipif(address.has_gstreamer(), reason="this OpenCV has GStreamer")
@pytest.mark.parametrize("source", ["csi://0", "videotestsrc ! videoconvert ! appsink"])
def test_without_gstreamer_the_error_names_it_and_the_fix(source):
    with pytest.raises(CameraError, match=r"needs GStreamer.*pip uninstall opencv-python"):
        Camera(source)


def test_csi_and_bare_pipelines_end_in_a_sink_that_drops_old_frames(monkeypatch):
    def fake_has_gstreamer():
        return True

    monkeypatch.setattr(address, "has_gstreamer", fake_has_gstreamer)

    csi, bare = parse_address("CSI://1"), parse_address("v4l2src ! jpegdec")

    assert csi.target.startswith("nvarguscamerasrc sensor-id=1 ! ")
    for parsed in (csi, bare):
        assert (
            parsed.api == cv2.CAP_GSTREAMER and "appsink max-buffers=1 drop=true" in parsed.target
        )


@given(
    st.sampled_from(
        [
            "rtsp://admin:{}@127.0.0.1:554/live",
            "admin:{}@127.0.0.1/live",
            "rtsp:/admin:{}@127.0.0.1/live",
            "http://127.0.0.1/video.cgi?user=admin&p={}",
            "rtsp://127.0.0.1/user=admin_password={}_channel=1",
            'rtspsrc location=rtsp://127.0.0.1 user-pw="{}" ! decodebin',
            "rtspsrc location=rtsp://admin:{}@127.0.0.1 ! decodebin",
        ]
    ),
    st.text("@/:?#&=!%a1", max_size=5),
)
def test_no_part_of_a_password_is_shown(form, middle):
    shown = redact(form.format(f"XX{middle}YY"))

    assert "XX" not in shown and "YY" not in shown
