"""From the scores of folds to a table of error rates with their spread."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from sdk.errors import DataError
from sdk.metrics import apcer, bpcer

_COLUMNS = {
    "dev_eer": "Dev EER",
    "apcer": "APCER",
    "bpcer": "BPCER",
    "acer": "ACER",
    "hter": "HTER",
}


class Scored(NamedTuple):
    """A test file. Bona fide ones have no `species`, and those with no face found no `score`."""

    path: str
    species: str
    score: float | None


class FoldResult(TypedDict):
    """Our reading: the threshold is the dev split's equal error point."""

    threshold: float
    dev_eer: float
    test: list[Scored]


def round_rates(folds: Sequence[FoldResult]) -> dict[str, float]:
    """One seed's rates. Folds are pooled, each at its own threshold, as one may lack a class."""
    margins = defaultdict(list)
    for fold in folds:
        for _, species, score in fold["test"]:
            margins[species].append(math.nan if score is None else score - fold["threshold"])
    unscored = sum(math.isnan(margin) for found in margins.values() for margin in found)
    rejected = bpcer(margins.pop(""), threshold=0)
    pooled = apcer([margin for found in margins.values() for margin in found], threshold=0)
    if pooled is None:
        raise DataError("No face was found in any test attack; give their boxes as x, y, w, h.")
    by_species = {
        f"apcer_{species}": rate
        for species, found in sorted(margins.items())
        if (rate := apcer(found, threshold=0)) is not None
    }
    worst = max(by_species.values())
    return {
        "dev_eer": statistics.fmean(fold["dev_eer"] for fold in folds),
        "apcer": worst,
        "bpcer": rejected,
        "acer": (worst + rejected) / 2,
        "hter": (pooled + rejected) / 2,
        "unscored": unscored,
        **by_species,
    }


def with_spread(rounds: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """Each rate's mean and sample standard deviation over the seeds."""
    by_rate = {name: [rates[name] for rates in rounds] for name in rounds[0]}
    return {
        name: {
            "mean": statistics.fmean(values),
            "deviation": statistics.stdev(values) if len(values) > 1 else None,
            "by_seed": values,
        }
        for name, values in by_rate.items()
    }


def table_lines(report: Mapping[str, Any]) -> Iterator[str]:
    """A Markdown table, which reads as well in a terminal."""
    recipes = report["recipes"]
    rows = [["Recipe", *_COLUMNS.values()]]
    for name, rates in recipes.items():
        rows.append([name.replace("|", "\\|"), *(_cell(rates[rate]) for rate in _COLUMNS)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        yield f"| {' | '.join(map(str.ljust, row, widths))} |"
    yield ""
    yield (
        f"Percent, mean ± standard deviation over {len(report['seeds'])} seed(s), "
        f"{report['protocol']['kind']} protocol. Test rates are at the dev EER threshold."
    )
    if unscored := max(max(rates["unscored"]["by_seed"]) for rates in recipes.values()):
        yield (
            f"No face was found in {unscored} test file(s): bona fide ones count as rejected, "
            "and attacks are left out."
        )


def _cell(rate: Mapping[str, Any]) -> str:
    spread = "" if rate["deviation"] is None else f" ± {100 * rate['deviation']:.1f}"
    return f"{100 * rate['mean']:.1f}{spread}"
