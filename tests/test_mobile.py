"""docs/mobile.md, followed as an app would follow it: the recipe here uses nothing from `sdk`.

After a change of starter, run scripts/write_mobile_page.py.
"""

import json
import math
import re
import zipfile
import zlib
from pathlib import Path

import cv2
import numpy as np
import onnxruntime as ort
import pytest

from tests.scenes import EMPTY_ROOM, REPLAY, person, with_second_face

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/mobile.md").read_text(encoding="utf-8")


def row(name):
    [cells] = re.findall(rf"^\| `?{name}`? \|(.*)\|$", PAGE, re.MULTILINE)
    return [cell.strip() for cell in cells.split("|")]


def setting(name):
    return json.loads(row(name)[0])


def integers(cell):
    return tuple(map(int, cell.split(",")))


@pytest.fixture(scope="module")
def graphs():
    with zipfile.ZipFile(ROOT / "sdk/starter.fas") as starter:
        return {
            name: ort.InferenceSession(starter.read(member), providers=["CPUExecutionProvider"])
            for name, member in (("finder", "finder.onnx"), ("liveness", "liveness.int8.onnx"))
        }


def infer(graph, outputs, picture):
    anything = np.full(picture.shape[:2], 77, np.uint8)
    return graph.run(outputs, {"bgrx": np.dstack([picture, anything])[None]})


def clamp(value, low, high):
    return min(max(value, low), high)


def sigmoid(logit):
    return 1 / (1 + math.exp(-logit))


def resize(picture, width, height):
    def taps(n, m):
        p = ((np.arange(m) + 0.5) * n / m - 0.5).astype(np.float32)
        i0 = np.floor(p).astype(int)
        k1 = np.rint((p - i0) * 2048).astype(np.int32)
        return i0.clip(0), (i0 + 1).clip(0, n - 1), 2048 - k1, k1

    x0, x1, kx0, kx1 = taps(picture.shape[1], width)
    y0, y1, ky0, ky1 = taps(picture.shape[0], height)
    rows = picture[:, x0] * kx0[:, None] + picture[:, x1] * kx1[:, None]
    upper, lower = ((rows[y] >> 4) * k[:, None, None] >> 16 for y, k in ((y0, ky0), (y1, ky1)))
    return ((upper + lower + 2) >> 2).astype(np.uint8)


def find(graphs, frame):
    height, width = frame.shape[:2]
    aspect, cells = clamp(width / height, 1 / 4, 4), setting("area_px") / 256
    columns, rows = round(math.sqrt(cells * aspect)), round(math.sqrt(cells / aspect))
    small = resize(frame, 16 * columns, 16 * rows)
    [[logits]], [geometry] = infer(graphs["finder"], ["face_logits", "geometry"], small)
    needed = math.log(setting("min_confidence") / (1 - setting("min_confidence")))
    faces = []
    for logit, (r, c) in sorted(((v, at) for at, v in np.ndenumerate(logits)), reverse=True):
        if logit <= needed - 1.5:
            break
        dx, dy, log_w, log_h, _ = geometry[:, r, c].tolist()
        cell = np.array([c + 0.5 + dx, r + 0.5 + dy, math.exp(log_w), math.exp(log_h)])
        means = [mean_of(face) for face in faces]
        near = [all(abs(cell - mean)[:2] < 0.4 * mean[2:]) for mean in means]
        doubt = clamp(0.45 * math.log(cell[2] * cell[3]), 0, 1.25)
        if means and cell[2] * cell[3] < means[0][2] * means[0][3]:
            doubt = max(doubt, 0.8)
        if any(near):
            faces[near.index(True)].append((cell, sigmoid(logit)))
        elif logit >= needed - doubt:
            faces.append([(cell, sigmoid(logit))])
    boxes = []
    for face in faces:
        cx, cy, cw, ch = (mean_of(face) * ([width / columns, height / rows] * 2)).tolist()
        x, y, w, h = map(round, (cx - cw / 2, cy - ch / 2, cw, ch))
        left, top = max(x, 0), max(y, 0)
        boxes.append((left, top, min(x + w, width) - left, min(y + h, height) - top))
    return sorted(boxes, key=lambda box: -box[2] * box[3])


def mean_of(face):
    cells, weights = zip(*face, strict=True)
    return np.average(cells, axis=0, weights=weights)


def judge(graphs, frame, box):
    """The square, the crop and the logit."""
    (height, width), (x, y, w, h) = frame.shape[:2], box
    side = min(round(math.sqrt(w * h) * setting("context")), width, height)
    left = clamp(round(x + w / 2 - side / 2), 0, width - side)
    top = clamp(round(y + h / 2 - side / 2), 0, height - side)
    crop = resize(frame[top : top + side, left : left + side], *[setting("size_px")] * 2)
    return (left, top, side), crop, infer(graphs["liveness"], ["logit"], crop)[0].item()


def test_the_page_states_the_starters_settings(detector):
    with zipfile.ZipFile(ROOT / "sdk/starter.fas") as starter:
        manifest = json.loads(starter.read("manifest.json"))

    assert row("model_id") == [detector.model_id], "run scripts/write_mobile_page.py"
    assert (setting("threshold"), setting("window")) == (detector.threshold, detector.policy.window)
    for name, value in {**manifest["crop"], **manifest["finder"]}.items():
        assert setting(name) == value


def test_the_recipe_gives_the_patterns_vector(graphs):
    box, square, checksum, logit, score = row("Pattern")
    y, x, c = np.indices((480, 640, 3))
    pattern = ((x * (c + 1) + y * (3 - c) + x * y // 64) % 256).astype(np.uint8)

    found_square, crop, found_logit = judge(graphs, pattern, integers(box))

    assert found_square == integers(square)
    assert zlib.crc32(crop.tobytes()) == int(checksum, 16)
    assert found_logit == pytest.approx(float(logit), abs=0.1)
    assert sigmoid(float(logit)) == pytest.approx(float(score), abs=1e-3)


def test_the_recipe_gives_the_portraits_vector(graphs):
    box, square, _, _, score = row("Portrait")
    portrait = cv2.imread(str(ROOT / "sdk/demo/astronaut.jpg"))

    found_square, _, logit = judge(graphs, portrait, integers(box))

    assert find(graphs, portrait)[0] == pytest.approx(integers(box), abs=3)
    assert found_square == integers(square)
    assert sigmoid(logit) == pytest.approx(float(score), abs=0.05)


SCENES = {
    "replay": (REPLAY, 1),
    "upright phone": (person(3, (360, 500), (720, 1280)), 1),
    "full HD": (person(3.4, (1400, 400), (1920, 1080)), 1),
    "at the edge": (person(centre=(50, 190)), 1),
    "two faces": (with_second_face(person(centre=(220, 190)), 80), 2),
    "nobody": (EMPTY_ROOM, 0),
}


@pytest.mark.parametrize("name", SCENES)
def test_the_recipe_finds_and_scores_as_the_sdk_does(name, graphs, detector):
    frame, count = SCENES[name]

    boxes = find(graphs, frame)

    assert len(boxes) == count
    for box, sdk_box in zip(boxes, detector.find_faces(frame), strict=True):
        assert box == pytest.approx(tuple(sdk_box), abs=2)
        score = sigmoid(judge(graphs, frame, box)[2])
        assert score == pytest.approx(detector.score(frame, box), abs=0.05)
