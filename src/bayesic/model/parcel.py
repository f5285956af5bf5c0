"""Models and tallies, packed for the way between Dask's workers."""

import io
import pickle
import threading
from typing import Any

from bayesic.arrays import Array
from bayesic.families.family import State
from bayesic.model import container
from bayesic.model.model import Model
from bayesic.model.schema import Schema
from bayesic.model.settings import Settings
from bayesic.model.statistics import Statistics

_unpacking = threading.Lock()


class Parcel:
    """A value as compact bytes. Every `open` makes a copy, so Dask may rerun any task."""

    def __init__(self, value: Any) -> None:
        stream = io.BytesIO()
        _Packer(stream, pickle.HIGHEST_PROTOCOL).dump(value)
        self.packed = stream.getvalue()

    def open(self) -> Any:
        return pickle.loads(self.packed)

    def model(self) -> Model:
        """The model inside, opened once for all of a worker's threads."""
        with _unpacking:
            if not hasattr(self, "_model"):
                model: Model = self.open()
                model.adopt(model.statistics)
                self._model = model
        return self._model

    def __getstate__(self) -> dict[str, bytes]:
        return {"packed": self.packed}

    def __sizeof__(self) -> int:
        return len(self.packed)  # Dask places tasks and spills results by this


class _Packer(pickle.Pickler):
    """Packs statistics as a model file holds them: no hash tables, and counts in few bytes."""

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Statistics):
            return NotImplemented
        state = {name: container.narrow(array) for name, array in value.state().items()}
        return _restored, (value.schema, value.settings, value.classes, state)


def _restored(schema: Schema, settings: Settings, classes: Array, state: State) -> Statistics:
    statistics = Statistics(schema, settings, classes)
    statistics.restore(state)
    return statistics
