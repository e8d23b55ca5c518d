"""Tell a live face from a print or a screen. The names here are the whole public API."""

from sdk.attempt import Attempt
from sdk.audit import AuditLog
from sdk.box import Box
from sdk.calibration import CalibrationResult, calibrate
from sdk.camera import Camera
from sdk.detector import LivenessDetector
from sdk.drawing import draw_result
from sdk.errors import (
    BackendError,
    BundleError,
    CalibrationError,
    CameraError,
    InputError,
    LivenessError,
)
from sdk.frames import Frame
from sdk.media import read_image
from sdk.result import Reason, Result, Verdict
from sdk.settings import Gates, Policy

__all__ = [
    "Attempt",
    "AuditLog",
    "BackendError",
    "Box",
    "BundleError",
    "CalibrationError",
    "CalibrationResult",
    "Camera",
    "CameraError",
    "Frame",
    "Gates",
    "InputError",
    "LivenessDetector",
    "LivenessError",
    "Policy",
    "Reason",
    "Result",
    "Verdict",
    "calibrate",
    "draw_result",
    "read_image",
]
