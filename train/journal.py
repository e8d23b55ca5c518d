"""What a run shows of itself: a progress bar or log lines, and TensorBoard curves."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

_log = logging.getLogger(__name__)


class Journal:
    def __init__(self, folder: Path, *, start: int, steps: int) -> None:
        self._bar = tqdm(total=steps, initial=start, desc="Training", disable=None)
        self._steps = steps
        # Purging hides whatever a killed run wrote after its last checkpoint.
        self._curves = SummaryWriter(folder / "tensorboard", purge_step=start + 1)

    def step(self, done: int, *, loss: float, rate: float) -> None:
        self._bar.update()
        self._curves.add_scalar("step/loss", loss, done)
        self._curves.add_scalar("step/learning_rate", rate, done)

    def checkpoint(self, done: int, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            self._curves.add_scalar(f"checkpoint/{name}", value, done)
        self._curves.flush()
        self._bar.set_postfix(metrics)
        if self._bar.disable:
            figures = ", ".join(f"{name} {value:.4f}" for name, value in metrics.items())
            _log.info("Step %d of %d: %s", done, self._steps, figures)

    def close(self) -> None:
        self._bar.close()
        self._curves.close()
