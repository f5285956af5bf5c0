"""A file of JSON and named arrays, with a version and a checksum. See docs/model-file.md."""

from __future__ import annotations

import contextlib
import hashlib
import json
import math
import os
import struct
from pathlib import Path
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.messages import BayesicError

VERSION = 1
MAGIC = b"BAYESIC\n"
_PREFIX = struct.Struct("<8sII")  # magic, version, length of the JSON
_DIGEST_SIZE = 32
_TYPES = ("|u1", "<u2", "<u4", "<u8", "<i8", "<f4", "<f8")


def write(
    path: Path, header: dict[str, Any], arrays: dict[str, Array], private: bool, temporary: str
) -> None:
    """Replace `path` in one step, by way of a file beside it whose name ends in `temporary`."""
    stored = {name: narrow(array) for name, array in arrays.items()}
    index = {name: [array.dtype.str, array.shape] for name, array in stored.items()}
    text = json.dumps(header | {"arrays": index}).encode()
    parts: list[Any] = [text, *(array.reshape(-1).view(np.uint8).data for array in stored.values())]
    path = Path(os.path.realpath(path))  # a symbolic link keeps pointing at the model
    if path.exists() and not path.is_file():
        raise BayesicError(f"{path} is not a regular file. Give a file name for the model.")
    draft = path.with_name(f".{path.name}.{temporary}")
    try:
        draft.unlink(missing_ok=True)
        old = path.stat() if path.exists() else None
        mode = 0o600 if private or old else 0o666
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            digest = hashlib.sha256()
            for part in [_PREFIX.pack(MAGIC, VERSION, len(text)), *parts]:
                for piece in (part, bytes(-len(part) % 8)):
                    digest.update(piece)
                    file.write(piece)
            file.write(digest.digest())
            file.flush()
            os.fsync(file.fileno())
        if old:
            # On POSIX, any member may keep the group, but only root the owner.
            with contextlib.suppress(PermissionError, AttributeError):
                os.chown(draft, -1, old.st_gid)
                os.chown(draft, old.st_uid, -1)
            draft.chmod(old.st_mode & (0o700 if private else 0o777))
        draft.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    with contextlib.suppress(OSError):  # makes the new name durable, where folders can be synced
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def read(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    with path.open("rb") as file:
        prefix = file.read(_PREFIX.size)
        if not prefix or not MAGIC.startswith(prefix[: len(MAGIC)]):
            raise BayesicError(f"{path} is not a bayesic model. Make one with bayesic train.")
        if len(prefix) < _PREFIX.size:
            raise damaged(path)
        _, version, length = _PREFIX.unpack(prefix)
        if version > VERSION:
            raise BayesicError(
                f"{path} has format version {version}, which is newer than this bayesic reads "
                f"({VERSION}). Upgrade bayesic."
            )
        data = memoryview(file.read())
    digest = hashlib.sha256(prefix)
    digest.update(data[:-_DIGEST_SIZE])
    if digest.digest() != data[-_DIGEST_SIZE:]:
        raise damaged(path)
    header, arrays, at = json.loads(bytes(data[:length])), {}, length
    for name, (kind, shape) in header.pop("arrays").items():
        at += -at % 8
        arrays[name] = np.frombuffer(data, _TYPES[_TYPES.index(kind)], math.prod(shape), at)
        arrays[name] = arrays[name].reshape(shape)
        at += arrays[name].nbytes
    return header, arrays


def damaged(path: Path) -> BayesicError:
    return BayesicError(
        f"{path} is damaged: it was truncated or altered, and fails its checksum or other checks. "
        "Restore it from a copy, or train again."
    )


def narrow(array: Array) -> Array:
    """Whole numbers from zero up, as counts mostly are, in the smallest type that holds them."""
    if array.size and array.min() >= 0 and (largest := array.max()) < 2**32:
        small = array.astype(np.min_scalar_type(int(largest)))
        array = small if array.dtype.kind != "f" or (small == array).all() else array
    kind = array.dtype.newbyteorder("<").str
    return np.asarray(array, kind if kind in _TYPES else "<i8", order="C")
