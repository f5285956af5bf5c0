"""Labels as class numbers. Classes are always sorted, and keep the type that they came with."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bayesic.arrays import Array, read_only
from bayesic.kernels import kernel, u64
from bayesic.messages import BayesicError
from bayesic.sources.limits import MAX_CLASSES
from bayesic.sources.raw import Notes
from bayesic.sources.table import is_missing, spell
from bayesic.text.keys import distinct_numbers
from bayesic.text.strings import Strings
from bayesic.text.vocabulary import Vocabulary

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_TEXTS = str | bytes
_SIMPLE = _TEXTS | int | float | np.generic


class Labels(NamedTuple):
    classes: Array
    y: Array  # int32; -1 for a missing label


def encode_labels(labels: Any) -> Labels:
    """Number a list, array or series of labels."""
    if hasattr(labels, "to_arrow"):
        labels = labels.to_arrow()
    elif hasattr(labels, "iloc") and labels.ndim == 1 and not isinstance(labels.dtype, np.dtype):
        labels = pa.array(labels, from_pandas=True)
    if isinstance(labels, pa.Array | pa.ChunkedArray):
        return _from_arrow(labels.combine_chunks() if hasattr(labels, "chunks") else labels)
    if not hasattr(labels, "__array__"):
        return _from_objects(list(labels), None)
    labels = np.asarray(labels)
    if labels.ndim != 1:
        raise BayesicError(f"y has shape {labels.shape}, but must hold one label for each row.")
    if labels.dtype.kind in "biuf":
        return _from_numbers(labels)
    if labels.dtype.kind in "US" and len(labels) > 64:
        data, width = np.ascontiguousarray(labels).view(np.uint8), labels.dtype.itemsize
        distinct, starts = Vocabulary(), np.arange(0, len(data) + 1, width)
        ids = distinct.ids(Strings(read_only(data), starts[:-1], starts[1:]), grow=True)
        found = distinct.state()["text"].view(labels.dtype)
        return _sorted(found, np.ones(len(found), bool), ids)
    return _from_objects(labels.tolist(), labels.dtype)


def file_labels(strings: Any) -> Labels:
    """Number labels that were read as text. If all are written as integers, they are integers."""
    classes, y = _from_arrow(strings)
    if all(map(_INTEGER.fullmatch, classes)):
        return _sorted(classes.astype(np.int64), np.ones(len(classes), bool), y)
    return Labels(classes, y)


def _from_arrow(array: Any) -> Labels:
    if array.type not in (pa.string(), pa.large_string()):
        coded = array.dictionary_encode()
        coded = coded.dictionary_decode().dictionary_encode() if coded is array else coded
        classes, places = _from_objects(coded.dictionary.to_pylist(), None)
        y = np.append(places, np.int32(-1))[coded.indices.cast(pa.int32()).fill_null(-1).to_numpy()]
        return Labels(classes.astype(object) if classes.dtype.kind == "U" else classes, y)
    distinct = Vocabulary()
    ids = distinct.ids(Strings.from_arrow(array), grow=True)
    _check_count(distinct.size)
    found = np.array(distinct.strings.decode(), object)
    return _sorted(found, found != "", ids)


def _from_numbers(labels: Array) -> Labels:
    if labels.dtype == np.int64 and len(labels) > 4096:  # the usual case needs no hashing
        seen, y = np.zeros(4096, bool), np.empty(len(labels), np.int32)
        if _small(read_only(labels), seen, y):
            classes, places = np.flatnonzero(seen), np.cumsum(seen, dtype=np.int32) - 1
            return Labels(classes, y if classes[-1] < len(classes) else places.take(y))
    found, ids = distinct_numbers(labels)
    if labels.dtype.kind == "f" and (np.isinf(found) | (np.floor(found) < found)).any():
        raise BayesicError(
            "Unknown label type: the labels are continuous numbers, but a classifier needs "
            "classes. Group them into classes, or pass them as strings."
        )
    return _sorted(found, found == found, ids)


@kernel
def _small(labels: Array, seen: Array, y: Array) -> bool:
    """Are all labels indices of `seen`? If so, mark them there and copy them to `y`."""
    for i in range(len(labels)):
        if u64(labels[i]) >= u64(len(seen)):
            return False
        seen[u64(labels[i])], y[i] = True, labels[i]
    return True


def _from_objects(labels: list[Any], dtype: Any) -> Labels:
    try:
        index = dict.fromkeys(labels, 0)
    except TypeError:
        raise BayesicError("y holds lists, but must hold one label for each row.") from None
    found = [label for label in index if not is_missing(label) and label != ""]
    _check_count(len(found))
    try:
        found.sort()
    except TypeError:
        kinds = " and ".join(sorted({type(label).__name__ for label in found}))
        raise BayesicError(f"The labels mix {kinds}. Give them all one type.") from None
    if any(isinstance(label, float) for label in found):
        _from_numbers(np.array(found))
    index = dict.fromkeys(index, -1) | {label: place for place, label in enumerate(found)}
    y = np.fromiter(map(index.__getitem__, labels), np.int32, len(labels))
    simple = all(isinstance(label, _SIMPLE) for label in found)
    numbers = simple and not any(isinstance(label, _TEXTS) for label in found)
    if not simple:
        return Labels(np.fromiter(found, object, len(found)), y)
    return Labels(np.array(found, None if numbers else dtype), y)


def _sorted(found: Array, real: Array, ids: Array) -> Labels:
    _check_count(len(found))
    order = np.flatnonzero(real)[np.argsort(found[real])]
    places = np.full(len(found) + 1, -1, np.int32)
    places[order] = np.arange(len(order))
    return Labels(found[order], places.take(ids))


def _check_count(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise BayesicError(
            f"The labels have over {MAX_CLASSES:,} different values, which is the limit. "
            "Is this the right column?"
        )


def spelled(classes: Array) -> list[str]:
    """Classes as text. Labels of different types are the same class if they are spelled alike."""
    return [spell(label) for label in classes.tolist()]


def places(classes: Array, among: Array) -> Array:
    """The number of each of `classes` among the others, or -1."""
    if _same(classes, among):
        return np.arange(len(among), dtype=np.int32)
    index = {name: place for place, name in enumerate(spelled(among))}
    return np.array([index.get(name, -1) for name in spelled(classes)], np.int32)


def _same(classes: Array, others: Array) -> bool:
    plain = classes.dtype == others.dtype and classes.dtype != object  # there, 1 equals True
    return classes is others or (plain and classes.tolist() == others.tolist())


def booleans_like(classes: Array, known: Array) -> Array:
    """True and False as the `known` classes write them, be that as words, digits or booleans."""
    if known.dtype.kind == "b" and classes.dtype.kind in "iuf" and set(classes) <= {0, 1}:
        return classes.astype(bool)
    if known.dtype.kind == "b" and classes.dtype.kind in "OU":
        words = [name.lower() for name in spelled(classes)]
        if sorted(words) in (["false"], ["true"], ["false", "true"]):
            return np.array([word == "true" for word in words])
    if classes.dtype.kind != "b" or known.dtype.kind == "b":
        return classes
    if known.dtype.kind in "iuf":
        return classes.astype(known.dtype)
    names = {name.lower(): name for name in spelled(known)}
    return np.array([names.get(name, name) for name in spelled(classes)], object)


def file_labels_like(classes: Array, known: Array) -> Array:
    """The classes of one file as they would be spelled after a file of the `known` classes."""
    from bayesic.sources.labels import respelled

    names = spelled(classes)
    clean = respelled(names, spelled(known), Notes())
    whole = None not in clean and len(set(clean)) == len(clean)
    return np.array(clean, object) if whole and clean != names else classes


def united(classes: Array, more: Array) -> Array:
    """`classes` itself if it holds all of `more`; otherwise a sorted array of both."""
    new = more[:0] if _same(more, classes) else more[places(more, classes) < 0]
    if not len(new) or not len(classes):
        return new if len(new) else classes
    _check_count(len(classes) + len(new))
    if isinstance(classes[0], str) != isinstance(new[0], str) or (classes.dtype == bool) != (
        new.dtype == bool
    ):
        return np.array(sorted(spelled(classes) + spelled(new)), object)
    return np.sort(np.concatenate([classes, new]))
