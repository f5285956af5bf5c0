"""What a mail model remembers of its messages, beside their counts."""

import numpy as np

from bayesic.arrays import Array
from bayesic.families.family import State
from bayesic.sources.mail.columns import IDENTITY_BYTES

CLASSES = ("ham", "spam")


class Ledger:
    """The class of each learned message, and how many came or went since the last tuning."""

    def __init__(self, state: State) -> None:
        self.labels: dict[bytes, str] = {}
        for name in CLASSES if state else ():
            self.labels |= dict.fromkeys(unpacked(state[name]), name)
        changes = state["changes"].tolist() if state else [0] * len(CLASSES)
        self.changes: dict[str, int] = dict(zip(CLASSES, changes, strict=True))

    def add(self, identity: bytes, label: str) -> None:
        self.labels[identity] = label
        self.changes[label] += 1

    def remove(self, identity: bytes) -> None:
        self.changes[self.labels.pop(identity)] += 1

    def state(self) -> State:
        state = {"changes": np.array(list(self.changes.values()))}
        for name in CLASSES:
            state[name] = packed([known for known, label in self.labels.items() if label == name])
        return state


def packed(identities: list[bytes]) -> Array:
    return np.frombuffer(b"".join(identities), np.uint8)


def unpacked(array: Array) -> list[bytes]:
    return array.view(f"V{IDENTITY_BYTES}").tolist()  # type: ignore[no-any-return]
