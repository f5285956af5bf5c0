"""What a model has learned: its classes, its tuning, and each column's table or words."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.messages import checked_number
from bayesic.model.explain.columns import ColumnSummary, summaries
from bayesic.model.explain.importance import importances
from bayesic.model.explain.sheets import Sheet, Shown, plain
from bayesic.model.model import Model
from bayesic.model.tuning import is_tiny
from bayesic.sources.raw import listed


@dataclass(eq=False, repr=False)
class Inspection(Shown):
    """Arrays are in the order of `classes`. Index it with a column's name for that column.

    tuning     : "tuned"; "textbook", as asked for; "tiny", too few rows to tune; "untuned", with
                 the weights that tuning starts from; or "stale", tuned when far smaller or
                 with its classes in other shares
    tuned_at   : how many rows the model held when it was tuned
    bias       : what tuning adds to the scores of a row that has any evidence
    settings   : those that are not at their defaults
    refinement : what was added by `refine=True`
    """

    n_rows: int
    classes: Array
    class_counts: Array
    priors: Array
    tuning: str
    tuned_at: float | None
    bias: Array | None
    settings: dict[str, Any]
    refinement: dict[str, Any] | None
    columns: dict[str, ColumnSummary]
    top: int

    def __getitem__(self, name: str) -> ColumnSummary:
        if name not in self.columns:
            raise KeyError(f"There is no column {name!r}. There are {listed(list(self.columns))}.")
        return self.columns[name]

    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON can hold, with each column's commonest words or values."""
        head = {name: value for name, value in vars(self).items() if name not in ("columns", "top")}
        columns = [column.to_dict(self.top) for column in self.columns.values()]
        return {**plain(head), "columns": columns}

    def sheets(self, top: int | None = None) -> list[Sheet]:
        from bayesic.model.explain.inspection_sheets import sheets_of

        return list(sheets_of(self, self.top if top is None else top))


def inspect(model: Model, top: int = 10) -> Inspection:
    """With the `top` most telling words and pairs of each class."""
    top = checked_number("top", top, low=1)
    statistics, state = model.statistics, _tuning_state(model)
    fitted, bias = state in ("tuned", "stale"), model.tuning.bias
    settings = (
        (f.name, getattr(model.settings, f.name), f.default) for f in fields(model.settings)
    )
    return Inspection(
        statistics.n_rows,
        model.classes,
        statistics.class_weights.copy(),
        np.exp(model.log_prior()),
        state,
        model.tuning.tuned_at if fitted else None,
        bias.copy() if fitted and bias is not None else None,
        {name: value for name, value, default in settings if value != default},
        None if model.refinement is None else model.refinement.describe(),
        {column.name: column for column in summaries(model, importances(model), top)},
        top,
    )


def _tuning_state(model: Model) -> str:
    if not model.settings.tuned:
        return "textbook"
    if is_tiny(model.statistics):
        return "tiny"
    if model.tuning.values is None:
        return "untuned"
    return "tuned" if model.tuning.is_current(model.statistics) else "stale"
