"""Save a model, load it, and change its file safely."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.messages import BayesicError
from bayesic.model import container
from bayesic.model.model import Model
from bayesic.model.schema import Schema
from bayesic.model.settings import Settings
from bayesic.model.statistics import Statistics, sections
from bayesic.model.tuning import Tuning

PathLike = str | os.PathLike[str]


def save(model: Model, path: PathLike, locked: bool = False) -> None:
    """Write the model. A reader sees the old file or the new one, whatever happens meanwhile."""
    header: dict[str, Any] = {"settings": vars(model.settings), "private": model.private}
    parts = {"extras": model.extras}
    if model.has_schema:
        header["schema"] = model.schema.to_json()
    if not model.is_empty:
        header["classes"] = _classes_to_json(model.classes)
        parts |= {"statistics": model.statistics.state(), "tuning": model.tuning.state()}
    if model.refinement is not None:
        parts["refinement"] = model.refinement.state()
    arrays = {f"{part}/{name}": a for part, state in parts.items() for name, a in state.items()}
    # Under the lock one name serves, so that what a killed writer left is cleared by the next.
    temporary = "tmp" if locked else f"{os.urandom(6).hex()}.tmp"
    container.write(Path(path), header, arrays, model.private, temporary)


def load(path: PathLike) -> Model:
    try:
        header, arrays = container.read(Path(path))
        parts = sections(arrays)
        schema = Schema.from_json(header["schema"]) if "schema" in header else None
        model = Model(Settings(**header["settings"]), schema)
        model.private = header["private"]
        model.extras = {name: array.copy() for name, array in parts.get("extras", {}).items()}
        if "classes" in header:
            classes = np.array(header["classes"]["values"], header["classes"]["type"])
            statistics = Statistics(model.schema, model.settings, classes)
            statistics.restore(parts["statistics"])
            tuning = Tuning.none(statistics)
            tuning.restore(parts.get("tuning", {}))
            model.adopt(statistics, tuning)
        if "refinement" in parts:
            from bayesic.model.refine import Refinement

            model.refinement = Refinement.restore(model, parts["refinement"])
    except BayesicError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise container.damaged(Path(path)) from error
    return model


@contextmanager
def lock(path: PathLike) -> Iterator[None]:
    """Keep other writers of this model waiting. The system frees the lock of a killed process."""
    from filelock import FileLock

    real = Path(os.path.realpath(path))
    real.parent.stat()  # the lock would create a missing folder
    name = real.with_name(f".{real.name}.lock")
    with ExitStack() as held:
        try:
            # The file stays for the next writer, who may be another user.
            held.enter_context(FileLock(name, mode=0o666))
        except PermissionError:
            if os.name != "posix" or not name.is_file():
                raise
            import fcntl

            # The mode holds only for a new file. filelock must write to it; flock need not.
            fcntl.flock(held.enter_context(name.open("rb")), fcntl.LOCK_EX)
        yield


@contextmanager
def editing(path: PathLike, new: Callable[[], Model] | None = None) -> Iterator[Model]:
    """Load a model, or start a `new` one, and save it afterwards unless an error is raised."""
    with lock(path):
        model = new() if new and not Path(path).exists() else load(path)
        yield model
        save(model, path, locked=True)


def _classes_to_json(classes: Array) -> dict[str, Any]:
    values = [
        label.item() if isinstance(label, np.generic) else label for label in classes.tolist()
    ]
    if odd := [label for label in values if not isinstance(label, str | int | float)]:
        raise BayesicError(
            f"A model file holds labels that are strings, numbers or booleans, not {odd[0]!r}. "
            "Train with the labels as strings."
        )
    return {"values": values, "type": classes.dtype.str}
