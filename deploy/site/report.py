"""One self-contained HTML page for an evaluation."""

from __future__ import annotations

import base64
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from deploy.site import plots
from deploy.site.calibration_text import shown
from deploy.site.evaluation import Evaluation, Measured
from deploy.site.sheet import BONA_FIDE
from deploy.site.systems import System
from deploy.site.tables import breakdown_tables, cell, summary_tables
from sdk.atomic import replacing
from sdk.sample_frames import frames_of
from sdk.targets import percent

_TEMPLATE = Path(__file__).with_name("report.html")
_MOST_ERRORS = 6
_MOST_FROM_A_GROUP = 2
_PICTURE_PX = 240


def write_report(path: Path, evaluation: Evaluation, *, faces: bool) -> None:
    curved = [measured.system for measured in evaluation.systems if measured.separation]
    with warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        sections = [_section(measured, faces) for measured in evaluation.systems]
        comparison = _svg(plots.comparison_svg(curved)) if len(curved) > 1 else None
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = pages.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        evaluation=evaluation,
        data_name=Path(evaluation.data).resolve().name,
        confidence=percent(evaluation.confidence),
        tables=summary_tables(evaluation),
        breakdowns=list(breakdown_tables(evaluation)),
        sections=sections,
        comparison=comparison,
        faces=faces,
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _section(measured: Measured, faces: bool) -> dict[str, Any]:
    system, rates, separation = measured.system, measured.rates, measured.separation
    has_scores = not np.isnan(system.sheet.scores).all()
    passed = {name: k.error_rate.value for name, k in rates.attacks.items() if k.error_rate}
    worst_species = f", {max(passed, key=passed.__getitem__)}" if passed else ""
    live, eer = rates.bona_fide, separation.eer if separation else None
    undecided = f", counting {shown(live.undecided.value)} undecided" if live else ""
    return {
        "system": system,
        "headlines": [
            ("Attacks that pass", f"APCER of the worst species{worst_species}", cell(rates.apcer)),
            ("Real people turned away", f"BPCER{undecided}", cell(rates.bpcer)),
            ("Equal error rate", "EER of the decided attempts", cell(eer)),
        ],
        "det": _svg(plots.det_svg(system)) if separation else None,
        "histogram": _svg(plots.histogram_svg(system)) if has_scores else None,
        "worst": {
            "Attacks with the highest scores": _worst(system, attacks=True, faces=faces),
            "Bona fide attempts with the lowest scores": _worst(system, attacks=False, faces=faces),
        },
    }


def _worst(system: System, *, attacks: bool, faces: bool) -> list[dict[str, Any]]:
    """The errors, or else the nearest misses. One group's near-duplicates cannot fill the list."""
    sheet, verdicts = system.sheet, system.verdicts
    rows = np.flatnonzero(((sheet["species"] != BONA_FIDE) == attacks) & ~np.isnan(sheet.scores))
    rows = rows[np.argsort(-sheet.scores[rows] if attacks else sheet.scores[rows], kind="stable")]
    taken: Counter[int] = Counter()
    worst: list[dict[str, Any]] = []
    for row in map(int, rows):
        is_error = verdicts[row] == ("LIVE" if attacks else "SPOOF")
        if len(worst) == _MOST_ERRORS or (worst and worst[-1]["is_error"] and not is_error):
            break
        taken[sheet.groups[row]] += 1
        if taken[sheet.groups[row]] <= _MOST_FROM_A_GROUP:
            worst.append(
                {
                    **{name: sheet[name][row] for name in ("path", "species", "group")},
                    "score": f"{sheet.scores[row]:.3f}",
                    "verdict": verdicts[row],
                    "is_error": is_error,
                    "picture": _picture(sheet.samples[row].path) if faces else None,
                }
            )
    return worst


def _picture(path: Path) -> str:
    [frame_bgr] = frames_of(path, 1)
    scale = _PICTURE_PX / max(frame_bgr.shape[:2])
    small = cv2.resize(frame_bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return _inline("image/jpeg", cv2.imencode(".jpg", small)[1].tobytes())


def _svg(drawing: bytes) -> str:
    return _inline("image/svg+xml", drawing)


def _inline(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
