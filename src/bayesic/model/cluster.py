"""Learn on Dask: settle one schema, tally on the workers, merge in a tree, and tune once."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.messages import BayesicError, log
from bayesic.model import labels
from bayesic.model.data import Data, note_unlabelled
from bayesic.model.model import Model
from bayesic.model.parcel import Parcel
from bayesic.model.sample import MOST_ROWS, Sample
from bayesic.model.schema import Schema
from bayesic.model.settings import Settings
from bayesic.model.tally import Tally, tally
from bayesic.sources.files import FileSource
from bayesic.sources.labels import respelled
from bayesic.sources.raw import Notes

_FAN_IN = 8
_SCHEMA_ROWS, _LATE_VALUES = 20_000, 1000
_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class _Plan:
    """What all workers must agree on for their tallies to add up to that of one machine."""

    schema: Schema
    settings: Settings
    sample_size: int
    classes: Array | None  # spellings that a file's labels follow


@dataclass
class _Report(Notes):
    """What some rows add up to, and the notes on them, which a worker's log would swallow."""

    counted: Tally | None = None
    spellings: list[str] = field(default_factory=list)  # of classes, in the order of the files
    warnings: dict[str, str] = field(default_factory=dict)
    n_unlabelled: int = 0

    def warn(self, message: str, topic: str = "") -> None:
        self.warnings.setdefault(topic or message, message)


@dataclass
class _Share(Data):
    """Some of the rows. Those without a label are counted, to be noted once for all shares."""

    n_unlabelled: int = 0

    def _note(self, n_unlabelled: int) -> None:
        self.n_unlabelled += n_unlabelled


def fit_frame(model: Model, X: Any, y: Any, sample_weight: Any = None) -> None:
    """Fit an empty model to a Dask DataFrame or Series, on Dask's current scheduler."""
    from dask.delayed import delayed

    _refuse_refined(model)
    parts = _partitions(X, y, sample_weight)
    plan = _plan(model, _first_rows(parts))
    task = delayed(partial(_tally_partition, plan), name="bayesic-tally", pure=False)
    tallies = [task(part, number) for number, part in enumerate(parts)]
    _finish(model, _tree(tallies).compute().open(), Notes())


def fit_sources(model: Model, sources: Sequence[Any], address: str, label: str | None) -> None:
    """Fit an empty model to sources from `bayesic.read`, a task a file, on the given scheduler."""
    _refuse_refined(model)
    whole: FileSource = copy.copy(sources[0])
    whole.inputs = [given for source in sources for given in source.inputs]
    with _connected(address) as client:
        plan = _plan(model, _Share(whole, label))
        report = _tally_files(plan, whole, label, client)
        # Classes that the first rows lack may be spelled in several ways. The tuning's sample
        # depends on the spelling, so the files are then read again.
        if (classes := _one_spelling(report.spellings, plan, whole.notes)) is not None:
            report = _tally_files(replace(plan, classes=classes), whole, label, client)
    _finish(model, report, whole.notes)


def score_frame(
    model: Model, X: Any, then: Callable[[Array], Array] | None, joint: bool = False
) -> Any:
    """`Model.scores` as a lazy Dask DataFrame, with the index of `X` and a column a class."""
    return _mapped(partial(_scores, then=then, joint=joint), model, X)


def predict_frame(model: Model, X: Any) -> Any:
    """The likeliest labels as a lazy Dask Series, with the index of `X`."""
    return _mapped(_predictions, model, X)


def _refuse_refined(model: Model) -> None:
    if model.settings.refine:
        raise BayesicError(
            "A model cannot be refined on Dask, since refinement takes the rows one after another. "
            "Train without refine, or on one machine."
        )


def _plan(model: Model, first: Data) -> _Plan:
    if model.has_schema:
        schema, batches = model.schema, first.labelled(model.schema)
    else:
        schema, batches = first.settle(model.settings)
    batch = next((batch for batch in batches if batch.table.n_rows), None)
    # Dask already runs a task on each core.
    settings = replace(model.settings, n_jobs=model.settings.n_jobs or 1)
    if batch is None:
        return _Plan(schema, settings, MOST_ROWS, None)
    return _Plan(schema, settings, Sample.size_for(batch.table), batch.classes)


def _tallied(plan: _Plan, share: _Share, report: _Report) -> Parcel:
    batches = share.labelled(plan.schema, plan.classes)
    counted = tally(batches, plan.schema, plan.settings, plan.settings.tuned, plan.sample_size)
    spellings = labels.spelled(counted.statistics.classes) if counted else []
    return Parcel(
        replace(report, counted=counted, spellings=spellings, n_unlabelled=share.n_unlabelled)
    )


def _merged(*parcels: Parcel) -> Parcel:
    total = _Report()
    for parcel in parcels:
        part: _Report = parcel.open()
        if total.counted and part.counted:
            total.counted.merge(part.counted)
            total.counted.statistics = total.counted.statistics.bounded(final=False)
        total.counted = total.counted or part.counted
        total.spellings = list(dict.fromkeys(total.spellings + part.spellings))
        total.warnings |= part.warnings
        total.n_unlabelled += part.n_unlabelled
    return Parcel(total)


def _tree(parcels: list[Any]) -> Any:
    """Merge neighbours in a fixed order, so that the result does not depend on the workers."""
    from dask.delayed import delayed

    merge = delayed(_merged, name="bayesic-merge", pure=False)
    while len(parcels) > 1:
        groups = (parcels[i : i + _FAN_IN] for i in range(0, len(parcels), _FAN_IN))
        parcels = [merge(*group) if len(group) > 1 else group[0] for group in groups]
    return parcels[0]


def _finish(model: Model, report: _Report, notes: Notes) -> None:
    for topic, message in report.warnings.items():
        notes.warn(message, topic)
    note_unlabelled(report.n_unlabelled)
    if report.counted:
        report.counted.statistics.settings = model.settings
    model.finish(report.counted)


def _check_frame(X: Any) -> None:
    if not hasattr(X, "divisions"):
        raise BayesicError(
            f"X is a Dask {type(X).__name__}, where a Dask DataFrame or Series belongs. "
            "Convert it, for instance with dask.dataframe.from_dask_array."
        )


def _partitions(X: Any, y: Any, weight: Any) -> list[Any]:
    """For each partition, a delayed (X, y, weight)."""
    _check_frame(X)
    for name, given, plain in (("y", y, str), ("sample_weight", weight, int | float)):
        lazy = hasattr(given, "divisions") and given.ndim == 1
        if not (given.npartitions == X.npartitions if lazy else isinstance(given, plain | None)):
            raise BayesicError(
                f"X is a Dask frame, so {name} must be a Dask Series with the same partitions. "
                "Take both from one frame."
            )
    # In one expression, rows that X and y share are read, filtered and shuffled once.
    bundled = X.map_partitions(
        _bundle, y, weight, meta=(None, object), enforce_metadata=False, align_dataframes=False
    )
    return list(bundled.to_delayed())


def _bundle(X: Any, y: Any, weight: Any) -> tuple[Any, Any, Any]:
    for name, given in (("y", y), ("sample_weight", weight)):
        if hasattr(given, "iloc") and not given.index.equals(X.index):
            raise BayesicError(
                f"The partitions of X and {name} have different indexes, so their rows may not "
                "belong together. Take both from one frame."
            )
    return X, y, weight


def _first_rows(parts: list[Any]) -> _Share:
    """Enough rows to settle a schema on, however small or empty the first partitions are."""
    from dask.dataframe.dispatch import concat
    from dask.delayed import delayed

    heads: list[Any] = []
    while len(heads) < len(parts) and (n_rows := sum(len(X) for X, _ in heads)) < _SCHEMA_ROWS:
        # Each look reruns whatever made the frame, so guess how many partitions will do.
        enough = min(len(heads) * _SCHEMA_ROWS // max(n_rows, 1), len(heads) + 32) + 1
        some = parts[len(heads) : enough]
        heads += delayed([delayed(_head)(part) for part in some]).compute()
    Xs, y = zip(*([head for head in heads if len(head[0])] or heads), strict=True)
    X = concat(list(Xs)).reset_index(drop=True)
    # As in a file, a column that starts empty is known by its first values.
    if empty := [name for name in getattr(X, "columns", ()) if X[name].isna().all(axis=None)]:
        found = delayed([delayed(_values)(part, empty) for part in parts]).compute()
        for name, values in zip(empty, zip(*found, strict=True), strict=True):
            if filled := [some for some in values if len(some)]:
                X[name] = concat(filled).reset_index(drop=True)
    return _Share(X, concat(list(y)) if hasattr(y[0], "iloc") else y[0])


def _head(part: tuple[Any, Any, Any]) -> list[Any]:
    return [given.head(_SCHEMA_ROWS) if hasattr(given, "iloc") else given for given in part[:2]]


def _values(part: tuple[Any, Any, Any], names: list[Any]) -> list[Any]:
    return [part[0][name].dropna().head(_LATE_VALUES) for name in names]


def _tally_partition(plan: _Plan, part: tuple[Any, Any, Any], number: int) -> Parcel:
    X, y, weight = part
    if not len(X) or (weight is not None and not np.any(np.asarray(weight, float))):
        return Parcel(_Report())
    try:
        return _tallied(plan, _Share(X, y, weight, _noted=True), _Report())
    except BayesicError as error:
        raise BayesicError(f"Partition {number}: {error}") from None


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker, Security
        from distributed.comm.core import connect
    except ImportError:
        raise BayesicError(
            'Training on a cluster needs Dask. In a clone of bayesic, run: pip install ".[dask]"'
        ) from None

    async def knock() -> None:
        # A `Client` waits for ever on a port that accepts and is silent.
        secured = Security().get_connection_args("client")
        await (await asyncio.wait_for(connect(address, **secured), _CONNECT_SECONDS)).close()

    try:
        asyncio.run(knock())
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise BayesicError(
            f"No Dask scheduler answers at {address!r}. Check that it is running, and give the "
            "address that it prints, which has the form tcp://HOST:PORT."
        ) from None
    try:
        if not client.nthreads():
            log.warning(f"The scheduler at {address} has no workers yet. Waiting for one.")
        yield client
    except KilledWorker:
        raise BayesicError(
            "Several workers died on the same task, probably for lack of memory. "
            "Give them more, or bound the vocabulary with --max-features."
        ) from None
    except CancelledError:
        raise BayesicError(f"The scheduler at {address} was lost. Train again.") from None
    finally:
        client.close()


def _tally_files(plan: _Plan, whole: FileSource, label: str | None, client: Any) -> _Report:
    from dask.delayed import delayed

    parcels = []
    for source in whole.split():
        (given,) = source.inputs
        task = partial(_tally_file, plan, source, label)
        if given.path == Path(given.name).absolute():
            parcels.append(delayed(task, name="bayesic-tally", pure=False)())
        else:  # a pipe, whose copy is on this machine alone
            parcels.append(delayed(task(), traverse=False))
    report: _Report = client.compute(_tree(parcels)).result().open()
    return report


def _tally_file(plan: _Plan, source: FileSource, label: str | None) -> Parcel:
    (given,) = source.inputs
    if not given.is_url and not given.path.exists():
        raise BayesicError(
            f"A worker cannot find {given.path}. Put the files where all machines see them "
            "under the same path."
        )
    source = copy.copy(source)
    source.notes = report = _Report()
    return _tallied(plan, _Share(source, label), report)


def _one_spelling(spellings: list[str], plan: _Plan, notes: Notes) -> Array | None:
    """The classes as one pass over all files would spell them, or None if they are so already."""
    if not spellings:
        return None
    known = spellings[:1] if plan.classes is None else labels.spelled(plan.classes)
    clean = respelled(spellings, known, notes)
    return None if clean == spellings else np.array(sorted(set(filter(None, clean))), object)


def _mapped(function: Callable[[Model, Any], Any], model: Model, X: Any) -> Any:
    from dask.delayed import delayed

    _check_frame(X)
    # As a task of its own the model goes to each worker once, and again if the worker is lost.
    parcel = delayed(Parcel(model), traverse=False)
    return X.map_partitions(
        _apply, function, parcel, meta=function(model, X._meta), enforce_metadata=False
    )


def _apply(X: Any, function: Callable[[Model, Any], Any], parcel: Parcel) -> Any:
    return function(parcel.model(), X)


def _scores(
    model: Model, X: Any, then: Callable[[Array], Array] | None = None, joint: bool = False
) -> Any:
    import pandas as pd

    scores = np.zeros((0, len(model.classes)))
    if len(X):
        (batch,) = model.unlabelled(Data(X))
        scores = model.scores(batch.table, then, joint)
    return pd.DataFrame(scores, X.index, model.classes)


def _predictions(model: Model, X: Any) -> Any:
    import pandas as pd

    best = _scores(model, X).to_numpy().argmax(1)
    return pd.Series(model.classes[best], X.index, name="prediction")
