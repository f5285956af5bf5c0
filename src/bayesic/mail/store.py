"""A model file that is scored from and taught while other processes change it too."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path

from bayesic.mail.judging import class_sizes, judge, prepare
from bayesic.mail.teaching import Outcome, new_model, teach
from bayesic.mail.verdicts import Cutoffs, Verdict
from bayesic.messages import BayesicError, log
from bayesic.model import file
from bayesic.model.model import Model
from bayesic.sources.mail.columns import Message
from bayesic.sources.mail.source import Post

Lesson = tuple[Message, str]


class Store:
    """Any threads may judge while one teaches."""

    def __init__(self, path: Path, create: bool) -> None:
        self.path, self._create = path, create
        self._turn = threading.Lock()
        self._saving = False
        # The file that the model came from, and the last one that could not be read.
        self._loaded: object = ()
        self._unreadable: object = ()
        self._refresh()
        prepare(self.model)

    def judge(self, message: Message, cutoffs: Cutoffs) -> Verdict:
        with self._turn:
            if not self._saving and (stamp := self._stamp()) != self._unreadable:
                try:
                    self._refresh()
                except (BayesicError, OSError) as error:
                    self._unreadable = stamp
                    log.warning("Keeping the model that was loaded before: %s", error)
            return judge(self.model, [message], cutoffs)[0]

    def teach(self, lessons: Sequence[Lesson]) -> list[Outcome]:
        """Apply lessons in order, and return once they are on disk."""
        with file.lock(self.path):
            try:
                with self._turn:
                    self._refresh()
                    self._saving = True
                    found = [teach(self.model, [post]) for post in _rounds(lessons)]
                outcomes = [outcome for some in found for _, outcome in some]
                if any(outcome.is_change for outcome in outcomes):
                    file.save(self.model, self.path, locked=True)
                    self._settle(self._stamp())
            except BaseException:
                self._loaded = ()  # memory may hold what the file does not
                raise
            finally:
                self._saving = False
        return outcomes

    def _refresh(self) -> None:
        if (stamp := self._stamp()) != self._loaded:
            model = new_model() if stamp is None and self._create else file.load(self.path)
            class_sizes(model)
            self.model: Model = model
            self._settle(stamp)

    def _settle(self, stamp: object) -> None:
        self._loaded, self._unreadable = stamp, ()
        # Once there has been a file, its absence is a fault and not a fresh start.
        self._create &= stamp is None

    def _stamp(self) -> object:
        try:
            found = os.stat(self.path)
        except FileNotFoundError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _rounds(lessons: Sequence[Lesson]) -> list[Post]:
    """Runs in which no message comes twice, so that a later lesson overrules an earlier one."""
    runs: list[dict[bytes, Lesson]] = [{}]
    for message, label in lessons:
        if message.identity in runs[-1]:
            runs.append({})
        runs[-1][message.identity] = message, label
    pairs = (zip(*run.values(), strict=True) for run in runs if run)
    return [Post(messages, [""] * len(messages), labels) for messages, labels in pairs]
