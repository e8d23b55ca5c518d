"""From what a user types to what OpenCV opens."""

from __future__ import annotations

import os
import re
import sys
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path

import cv2

from sdk.errors import CameraError
from sdk.media import IMAGE_SUFFIXES

_URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_SECRETS = (
    # A URL typed without its scheme.
    (re.compile(r"^[^@:\s]*:(?!//).*@", re.DOTALL), "***@"),
    # An @ after a ? or = may belong to either secret, so neither side is shown.
    (re.compile(r"(://).*[?=].*@.*", re.DOTALL), r"\1***"),
    # Greedy, because passwords hold unescaped @ and / more often than paths hold @.
    (re.compile(r"(://).*@", re.DOTALL), r"\1***@"),
    (re.compile(r"(://[^?\s]*\?)\S+"), r"\1***"),
    (
        re.compile(r"""(?i)(pass\w*|pwd?|token|secret|key)(\s*=\s*)("[^"]*"|'[^']*'|\S+)"""),
        r"\1\2***",
    ),
)
_APPSINK = "videoconvert ! video/x-raw,format=BGR ! appsink max-buffers=1 drop=true sync=false"
_CSI = (
    "nvarguscamerasrc sensor-id={sensor} ! "
    "video/x-raw(memory:NVMM),width=1280,height=720,framerate=30/1 ! "
    f"nvvidconv ! video/x-raw,format=BGRx ! {_APPSINK}"
)


@dataclass(frozen=True)
class Address:
    """`name` is safe to show; `target` may hold a password."""

    name: str
    target: int | str = field(repr=False)
    api: int
    is_live: bool
    advice: str


def parse_address(source: int | str | os.PathLike[str]) -> Address:
    if isinstance(source, bool) or not isinstance(source, Integral | str | os.PathLike):
        raise CameraError(
            f"A source is a camera number, file, URL or pipeline, not {type(source).__name__}."
        )
    text = str(source) if isinstance(source, Integral) else os.fspath(source)
    if os.path.isfile(text) and not text.isdecimal():
        return _file(Path(text))
    if re.fullmatch(r"\d{1,4}", text) or text.startswith("/dev/"):
        return Address(
            f"camera {text}",
            int(text) if text.isdecimal() else os.path.realpath(text),
            cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY,
            is_live=True,
            advice="check that it is plugged in, not in use, and that you may access it",
        )
    if text.lower().startswith("csi:"):
        sensor = re.fullmatch(r"csi://(\d+)", text.lower())
        if sensor is None:
            raise CameraError(f"{redact(text)} names no sensor; write csi://0 or csi://1.")
        advice = "check the ribbon cable, then run sudo systemctl restart nvargus-daemon"
        return _gstreamer(text, _CSI.format(sensor=sensor[1]), advice)
    if _URL.match(text):
        if re.search(r"://[^/?#]*[/?#].*@", text):
            # FFmpeg would take part of the password for the host's name, and log it.
            raise CameraError(
                f"{redact(text)} is ambiguous; in its password, write / ? # @ as %2F %3F %23 %40."
            )
        advice = "check the address, the user name and the password"
        return Address(redact(text), text, cv2.CAP_FFMPEG, is_live=True, advice=advice)
    if " ! " in text:
        pipeline = text if "appsink" in text else f"{text} ! {_APPSINK}"
        return _gstreamer(redact(text), pipeline, "try the pipeline with gst-launch-1.0")
    raise CameraError(
        f"There is no video file {redact(text)!r}; give a file, a camera number such as 0, "
        "or a URL such as rtsp://host/stream."
    )


def redact(text: str) -> str:
    for pattern, mask in _SECRETS:
        text = pattern.sub(mask, text)
    return text


def has_gstreamer() -> bool:
    return re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()) is not None


def _file(path: Path) -> Address:
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise CameraError(f"{path} is a picture, not a video; use check for stills.")
    advice = "it is damaged or not a video, so convert it to MP4"
    # Absolute, so that FFmpeg cannot take the start of the name for a protocol.
    return Address(str(path), str(path.resolve()), cv2.CAP_FFMPEG, is_live=False, advice=advice)


def _gstreamer(name: str, pipeline: str, advice: str) -> Address:
    if not has_gstreamer():
        raise CameraError(
            f"{name} needs GStreamer, which this OpenCV was built without; run pip uninstall "
            "opencv-python, and use the system's OpenCV (JetPack's, or python3-opencv) from a "
            "virtual environment made with --system-site-packages."
        )
    return Address(name, pipeline, cv2.CAP_GSTREAMER, is_live=True, advice=advice)
