"""What a mail model remembers of its messages, beside their counts."""

import json
import zlib
from itertools import pairwise

import numpy as np

from bayesic.arrays import Array, offsets_of
from bayesic.families.family import State
from bayesic.sources.mail.columns import IDENTITY_BYTES, Message

CLASSES = ("ham", "spam")
SAMPLE_SIZE = 2000


class Ledger:
    """The class of each learned message, and a sample of each class to tune on.

    Tuning needs both classes side by side, but people teach one at a time. The sample is the
    messages with the lowest identities, so it does not depend on the order of teaching.
    """

    def __init__(self, state: State) -> None:
        self.labels: dict[bytes, str] = {}
        self._samples: dict[str, dict[bytes, bytes]] = {name: {} for name in CLASSES}
        self._limits = dict.fromkeys(CLASSES, b"\xff" * IDENTITY_BYTES)
        # For each class, how many messages have come or gone since the last tuning.
        self.changes = dict.fromkeys(CLASSES, 0)
        for name in CLASSES if state else ():
            self.labels |= dict.fromkeys(_identities(state[f"{name}_learned"]), name)
            rows, ends = state[f"{name}_rows"].tobytes(), state[f"{name}_ends"].tolist()
            packed = (rows[start:end] for start, end in pairwise(ends))
            sampled = _identities(state[f"{name}_sampled"])
            self._samples[name] = dict(zip(sampled, packed, strict=True))
            self.changes[name] = int(state[f"{name}_changes"][0])

    def add(self, message: Message, label: str) -> None:
        self.labels[message.identity] = label
        self.changes[label] += 1
        if message.identity <= self._limits[label]:
            packed = zlib.compress(json.dumps(message.columns).encode(), 1)
            self._samples[label][message.identity] = packed
            if len(self._samples[label]) > 1.2 * SAMPLE_SIZE:
                self._limits[label] = max(self._trimmed(label))

    def remove(self, message: Message) -> None:
        label = self.labels.pop(message.identity)
        self.changes[label] += 1
        self._samples[label].pop(message.identity, None)

    def sample(self, label: str) -> list[Message]:
        rows = self._trimmed(label).items()
        return [Message(identity, json.loads(zlib.decompress(row))) for identity, row in rows]

    def _trimmed(self, label: str) -> dict[bytes, bytes]:
        self._samples[label] = dict(sorted(self._samples[label].items())[:SAMPLE_SIZE])
        return self._samples[label]

    def state(self) -> State:
        state = {}
        for name in CLASSES:
            sample = self._trimmed(name)
            learned = (identity for identity, label in self.labels.items() if label == name)
            for key, pieces in ("learned", learned), ("sampled", sample), ("rows", sample.values()):
                state[f"{name}_{key}"] = np.frombuffer(b"".join(pieces), np.uint8)
            state[f"{name}_ends"] = offsets_of(np.array(list(map(len, sample.values())), np.int64))
            state[f"{name}_changes"] = np.array([self.changes[name]])
        return state


def _identities(array: Array) -> list[bytes]:
    return array.view(f"V{IDENTITY_BYTES}").tolist()  # type: ignore[no-any-return]
