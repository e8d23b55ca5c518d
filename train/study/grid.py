"""Training and testing each recipe, seed and fold of a plan, resuming where it stopped."""

from __future__ import annotations

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, cast

from sdk.atomic import replacing
from sdk.dataset import Sample, read_dataset
from sdk.errors import InputError
from sdk.labels import Label
from sdk.metrics import equal_error_point
from train import distributed
from train.checkpoint import FILE_NAME, Checkpoint
from train.cues.targets import require_cue_models
from train.models.factory import restore_model
from train.pictures import Shelf
from train.recipes import LivenessRecipe, MegcRecipe
from train.run import Workshop, describe_samples, train_on, wanted_samples
from train.scoring import sample_scores
from train.study.plan import Plan, folder_name
from train.study.protocols import Fold, make_folds
from train.study.results import FoldResult, Scored, round_rates, with_spread

RESULTS = "results.json"
_SCORES = "scores.json"
_log = logging.getLogger(__name__)


def run_grid(
    plan: Plan,
    data: Path,
    folder: Path,
    *,
    test_data: Path | None = None,
    device: str = "auto",
    workers: int | None = None,
) -> dict[str, Any]:
    """The report, which is also saved in the folder as results.json."""
    if (plan.protocol.kind == "cross-dataset") != (test_data is not None):
        raise InputError(
            '--test-data and the protocol kind = "cross-dataset" go together; give both or neither.'
        )
    samples, other = read_dataset(data), read_dataset(test_data) if test_data else []
    # Whatever can be checked is checked first, so that a fault does not show hours later.
    rounds = {}
    for recipe in plan.recipes.values():
        if isinstance(recipe, MegcRecipe):
            require_cue_models(recipe)
    for seed, (name, recipe) in product(plan.seeds, plan.recipes.items()):
        own, foreign = (part and wanted_samples(part, recipe) for part in (samples, other))
        rounds[name, seed] = make_folds(plan.protocol, own, seed=seed, other=foreign)
    rates = defaultdict(list)
    with distributed.joined(device) as own_device:
        workshop = Workshop(Shelf(), folder / "cues", own_device, workers)
        for (name, seed), folds in rounds.items():
            recipe, results = plan.recipes[name].model_copy(update={"seed": seed}), []
            for number, fold in enumerate(folds, 1):
                _log.info("%s, seed %d, fold %d of %d", name, seed, number, len(folds))
                run = folder / folder_name(name) / f"seed-{seed}-fold-{number}"
                done = train_on(
                    recipe, training=fold.training, dev=fold.dev, folder=run, workshop=workshop
                )
                frames = plan.protocol.frames_scored
                results.append(
                    distributed.from_first(partial(_result, done, fold, frames, run, workshop))
                )
            rates[name].append(round_rates(results))
        report = {
            "protocol": plan.protocol.model_dump(),
            "seeds": plan.seeds,
            "recipes": {name: with_spread(found) for name, found in rates.items()},
        }
        distributed.from_first(partial(_save, report, folder / RESULTS))
    return report


def _result(done: Checkpoint, fold: Fold, frames: int, run: Path, workshop: Workshop) -> FoldResult:
    tested = [[describe_samples(part)[key] for key in ("digest", "samples")] for part in fold]
    stamp = [frames, done.recipe.model_dump(), tested]
    # Scores that are missing, damaged or of other files are simply made again.
    with suppress(OSError, ValueError, LookupError, TypeError):
        saved = json.loads((run / _SCORES).read_text(encoding="utf-8"))
        if saved.pop("of") == stamp:
            return cast(FoldResult, saved)
    model, recipe = restore_model(done).to(workshop.device), done.recipe
    assert isinstance(recipe, LivenessRecipe)

    def scores_of(samples: Sequence[Sample]) -> dict[Sample, float]:
        # A departure: the frames are spread evenly, not drawn at random, so a score repeats.
        pictures = workshop.shelf.pictures(samples, frames_per_video=frames)
        return sample_scores(model, recipe, pictures)

    dev, test = scores_of(fold.dev), scores_of(fold.test)
    point = equal_error_point(
        bona_fide=[score for sample, score in dev.items() if sample.label is Label.BONA_FIDE],
        attacks=[score for sample, score in dev.items() if sample.label is Label.ATTACK],
    )
    result = FoldResult(
        threshold=point.threshold,
        dev_eer=point.mean_error,
        test=[Scored(str(sample.path), sample.species, test.get(sample)) for sample in fold.test],
    )
    # The optimiser's state is two thirds of a checkpoint, and a grid has hundreds of them.
    replace(done, progress={}).save(run / FILE_NAME)
    _save({"of": stamp, **result}, run / _SCORES)
    return result


def _save(report: dict[str, Any], path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(report, indent=1), encoding="utf-8")
