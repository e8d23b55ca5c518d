"""Frames for tests, all made from one public-domain portrait. Every attack here is simulated."""

import cv2
import numpy as np

from sdk import Box, Frame, read_image
from sdk.media import DEMO_FOLDER

PORTRAIT = read_image(DEMO_FOLDER / "astronaut.jpg")
REPLAY = read_image(DEMO_FOLDER / "simulated_replay.jpg")
# Read off the picture, from brow to chin and cheek to cheek.
PORTRAIT_FACE = Box(178, 62, 90, 112)
EMPTY_ROOM = cv2.resize(PORTRAIT[0:240, 300:512], (640, 480))
PORTRAIT.flags.writeable = REPLAY.flags.writeable = EMPTY_ROOM.flags.writeable = False


def person(zoom=1.5, centre=(320, 190), size=(640, 480)):
    """The portrait as a webcam would frame it, with the face at `centre`."""
    x, y = PORTRAIT_FACE.centre
    move = np.array([[zoom, 0, centre[0] - zoom * x], [0, zoom, centre[1] - zoom * y]])
    return cv2.warpAffine(PORTRAIT, move, size, borderMode=cv2.BORDER_REPLICATE)


def live_and_replayed(rng):
    """The portrait at some distance and place, and a simulated screen that shows it there."""
    from train.simulated_attacks import simulate_attack

    zoom, centre = rng.uniform(1.2, 1.6), rng.uniform((280, 170), (360, 200))
    placed = Box.around(*centre, 100 * zoom, 100 * zoom)
    replay = simulate_attack(PORTRAIT, PORTRAIT_FACE, EMPTY_ROOM, placed, rng, screen=True)
    return person(zoom, centre), replay


def with_second_face(frame, width_px, corner=(470, 60)):
    """`frame` with the portrait's head pasted in, about `width_px` across the face."""
    head = PORTRAIT[20:220, 143:303]
    head = cv2.resize(head, None, fx=width_px / 90, fy=width_px / 90, interpolation=cv2.INTER_AREA)
    pasted, (x, y) = frame.copy(), corner
    window = pasted[y : y + head.shape[0], x : x + head.shape[1]]
    window[:] = head[: window.shape[0], : window.shape[1]]
    return pasted


def filmed(picture, count, seed=0):
    """Frames of a still scene, each with its own sensor noise and a slight sway."""
    rng = np.random.default_rng(seed)
    frames = []
    for _ in range(count):
        swayed = np.roll(picture, rng.integers(-1, 2, 2), (0, 1))
        noise = rng.integers(0, 7, picture.shape, np.uint8)
        frames.append(cv2.addWeighted(swayed, 1, noise, 1, -3))
    return frames


def timed(frames, fps=30.0, start_s=0.0):
    return [Frame(frame, start_s + index / fps) for index, frame in enumerate(frames)]


def write_video(path, frames, fps=30.0):
    height, width = frames[0].shape[:2]
    codec = "MJPG" if path.suffix == ".avi" else "mp4v"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), fps, (width, height))
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path
