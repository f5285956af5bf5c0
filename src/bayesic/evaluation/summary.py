"""A result as a few small tables, for a terminal or a notebook."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesic.display import counted, short
from bayesic.evaluation.splits import Plan
from bayesic.model.explain.sheets import Sheet
from bayesic.model.labels import spelled
from bayesic.sources.table import spell

if TYPE_CHECKING:
    from bayesic.evaluation.result import Evaluation, Mistake

# With more classes, the commonest confusions take the matrix's place.
_FITS_A_TERMINAL = 10
_MISTAKES_SHOWN = 5


def described(plan: Plan, n_rows: int, approximate: bool) -> str:
    rows, times = counted(n_rows, "row"), f", {plan.repeats:,} times" * (plan.repeats > 1)
    if plan.method == "holdout":
        return f"Hold-out of {plan.n_held_out(n_rows):,} of {rows}{times}"
    return {
        "kfold": f"{plan.folds}-fold cross-validation on {rows}{times}",
        "bootstrap": f"Bootstrap on {rows}{times}, scored on the rows left out",
        "loo": f"Leave-one-out on {rows}{' (approximate)' * approximate}",
        "test": f"The trained model on {rows}",
    }[plan.method]


def sheets(result: Evaluation, top: int | None) -> list[Sheet]:
    small = len(result.classes) <= _FITS_A_TERMINAL
    confusion = _matrix(result) if small else commonest_confusions(result)
    mistakes = _mistakes(result.mistakes[: _MISTAKES_SHOWN if top is None else top or None])
    found = [overall(result), by_class(result), confusion, mistakes]
    return [sheet for sheet in found if len(sheet.rows) > 1]


def interval(bounds: tuple[float, float]) -> str:
    return f"{bounds[0]:.2%} to {bounds[1]:.2%}"


def overall(result: Evaluation) -> Sheet:
    rows = [
        ["measure", "value", "95% interval"],
        ["Accuracy", f"{result.accuracy:.2%}", interval(result.accuracy_interval)],
        ["Error rate", f"{result.error_rate:.2%}", interval(result.error_rate_interval)],
        ["Majority baseline", f"{result.baseline:.2%}", ""],
        ["Macro F1", _share(result.macro_f1), ""],
        ["ROC AUC", _share(result.roc_auc), ""],
        ["Log loss", _share(result.log_loss), ""],
        ["Calibration error", _share(result.calibration_error), ""],
    ]
    return Sheet(result.description, rows, right={1})


def by_class(result: Evaluation) -> Sheet:
    header = ["class", "rows", "TP", "FP", "TN", "FN", "precision", "recall", "F1", "AUC"]
    rows = [
        [short(spell(c.label), 50), *(f"{n:,}" for n in c[1:6]), *map(_share, c[6:])]
        for c in result.per_class.values()
    ]
    return Sheet("Each class against the rest", [header, *rows], right=range(1, len(header)))


def _matrix(result: Evaluation) -> Sheet:
    names = [short(name, 14) for name in spelled(result.classes)]
    if len(set(names)) < len(names):
        names = spelled(result.classes)
    lines = zip(names, result.confusion_matrix.tolist(), strict=True)
    rows = [[name, *(f"{n:,}" for n in counts)] for name, counts in lines]
    title = "Confusion matrix: labels down, predictions across"
    return Sheet(title, [["", *names], *rows], right=range(1, len(names) + 1))


def commonest_confusions(result: Evaluation) -> Sheet:
    names, cells = spelled(result.classes), result.confusions
    wrong = cells[cells[:, 0] != cells[:, 1]]
    top = wrong[np.argsort(-wrong[:, 2], kind="stable")[:10]].tolist()
    rows = [[short(names[label]), short(names[called]), f"{n:,}"] for label, called, n in top]
    return Sheet("Commonest confusions", [["label", "prediction", "rows"], *rows], right={2})


def _mistakes(mistakes: Sequence[Mistake]) -> Sheet:
    rows = [
        [
            place(m),
            short(spell(m.label), 30),
            short(spell(m.prediction), 30),
            _share(m.probability),
            short(content(m.cells), 40),
        ]
        for m in mistakes
    ]
    header = ["where", "label", "prediction", "probability", "row"]
    return Sheet("Most confident mistakes", [header, *rows], right={3})


def place(mistake: Mistake) -> str:
    """The end of a long path is what tells rows apart."""
    return mistake.where if len(mistake.where) <= 30 else f"…{mistake.where[-29:]}"


def content(cells: dict[str, Any]) -> str:
    """A row's cells on one line."""
    shown = (
        f"{name}=" * (len(cells) > 1) + " ".join(spell(cell)[:2000].split())
        for name, cell in cells.items()
        if cell is not None
    )
    return ", ".join(shown)


def _share(value: Any) -> str:
    return "-" if value is None else f"{value:.4f}"
