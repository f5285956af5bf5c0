"""Teach a model so that each message counts once, in one class."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import Enum

from bayesic.mail.judging import class_sizes
from bayesic.mail.ledger import CLASSES, Ledger
from bayesic.mail.sample import Sample
from bayesic.messages import BayesicError
from bayesic.model.data import Data
from bayesic.model.model import Model
from bayesic.model.schema import Column, Schema
from bayesic.model.settings import Settings
from bayesic.model.tally import tally
from bayesic.sources.contract import Reading, Request, Source
from bayesic.sources.mail.source import TYPES, Post
from bayesic.threads import cores

# As a message's label, this asks for it to be forgotten.
FORGET = ""
# The model is tuned again once this share of a class has come or gone.
_STALE = 0.1
# Taking back is paid for by the different word, and posts share most of theirs.
_POSTS_TAKEN_BACK = 16


class Outcome(Enum):
    LEARNED = "learned"
    MOVED = "moved from the other class"
    KNOWN = "already known"
    CONFLICT = "given as both ham and spam"
    FORGOTTEN = "forgotten"
    UNKNOWN = "never learned"

    @property
    def is_change(self) -> bool:
        return self in _CHANGES


_CHANGES = Outcome.LEARNED, Outcome.MOVED, Outcome.FORGOTTEN


def new_model() -> Model:
    columns = tuple(Column(name, kind, "presence") for name, kind in TYPES.items())
    model = Model(Settings(), Schema(columns, named=True, label="label"))
    model.private = True
    return model


def teach(model: Model, posts: Iterable[Post]) -> list[tuple[str, Outcome]]:
    """Learn, move or forget messages, as their labels say. Returns each one's path and outcome.

    Of several copies of a message the first decides. After an error the model must be dropped.
    """
    course = _Course(model)
    batches = Data(_Posts(course.additions(posts))).labelled(model.schema)
    # Parsing keeps at least half of the cores busy.
    settings = replace(model.settings, n_jobs=max(cores() // 2, 1))
    if counted := tally(batches, model.schema, settings, sampled=False):
        model.finish(counted)
    course.settle()
    return course.outcomes


class _Course:
    """Keeps a model's ledger and sample in step with its counts, for one call of `teach`."""

    def __init__(self, model: Model) -> None:
        self.model, self.ledger, self.sample = model, Ledger(model.extras), Sample(model.extras)
        if len(self.ledger.labels) != sum(class_sizes(model).values()):
            raise BayesicError(
                "This model holds messages that bayesic mail learn did not teach it, so it cannot "
                "tell which it has learned. Give mail learn a new file name."
            )
        self.outcomes: list[tuple[str, Outcome]] = []
        self._seen: dict[bytes, str] = {}
        self._old = None if model.is_empty else model.statistics

    def additions(self, posts: Iterable[Post]) -> Iterator[Post]:
        """The messages to count. Those that leave a class are taken back on the way."""
        leaving: list[Post] = []
        for post in posts:
            added, removed = self._record(post)
            if added:
                yield _relabelled(post, added)
            if removed:
                leaving.append(_relabelled(post, removed))
            if len(leaving) == _POSTS_TAKEN_BACK:
                self.model.forget(Data(_Posts(leaving)))
                leaving = []
        if leaving:
            self.model.forget(Data(_Posts(leaving)))

    def _record(self, post: Post) -> tuple[dict[int, str], dict[int, str]]:
        """The rows that join a class, and the rows that leave one, each with that class."""
        added, removed = {}, {}
        for row, (message, label) in enumerate(zip(post.messages, post.labels, strict=True)):
            before = self.ledger.labels.get(message.identity, FORGET)
            agrees = self._seen.setdefault(message.identity, label) == label
            outcome = _outcome(before, label) if agrees else Outcome.CONFLICT
            self.outcomes.append((post.paths[row], outcome))
            if not outcome.is_change:
                continue
            if before:
                self.ledger.remove(message.identity)
                self.sample.remove(message.identity)
                removed[row] = before
            if label:
                self.ledger.add(message.identity, label)
                self.sample.add(message, self.ledger.labels)
                added[row] = label
        return added, removed

    def settle(self) -> None:
        """Once all is counted, set the prior, tune if it is due, and store the records."""
        model, ledger, sizes = self.model, self.ledger, class_sizes(self.model)
        # People teach more spam than ham because it is at hand. That must not weigh on a verdict.
        model.settings.class_prior = "uniform" if sizes["spam"] > sizes["ham"] else None
        if not model.is_empty:
            # Saving would drop forgotten words and renumber the others, unknown to the sample.
            forgot = Outcome.FORGOTTEN in (outcome for _, outcome in self.outcomes)
            model.adopt(model.statistics.copy() if forgot else model.statistics)
            self.sample.settle(self._old, model.statistics, ledger.labels)
        is_stale = any(ledger.changes[name] > _STALE * sizes[name] for name in CLASSES)
        if is_stale and all(sizes.values()):
            self.sample.tune(model, ledger.labels)
            ledger.changes = dict.fromkeys(CLASSES, 0)
        model.extras = ledger.state() | self.sample.state()


def _outcome(before: str, label: str) -> Outcome:
    if label == FORGET:
        return Outcome.FORGOTTEN if before else Outcome.UNKNOWN
    return Outcome.KNOWN if before == label else Outcome.MOVED if before else Outcome.LEARNED


def _relabelled(post: Post, labels: dict[int, str]) -> Post:
    messages, paths = [post.messages[row] for row in labels], [post.paths[row] for row in labels]
    return Post(messages, paths, list(labels.values()))


class _Posts(Source):
    def __init__(self, posts: Iterable[Post]) -> None:
        self.posts = posts

    def open(self, request: Request) -> Reading:
        return Reading(TYPES, "label", map(Post.chunk, self.posts))
