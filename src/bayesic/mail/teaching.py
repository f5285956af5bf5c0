"""Teach a model so that each message counts once, in one class."""

from collections.abc import Iterable, Iterator
from enum import Enum

from bayesic.mail.judging import class_sizes
from bayesic.mail.ledger import CLASSES, SAMPLE_SIZE, Ledger
from bayesic.messages import BayesicError
from bayesic.model.data import Batch, Data
from bayesic.model.model import Model
from bayesic.model.sample import Sample
from bayesic.model.schema import Column, Schema
from bayesic.model.settings import Settings
from bayesic.model.tally import tally
from bayesic.sources.contract import Reading, Request, Source
from bayesic.sources.mail.source import TYPES, Post

# As a message's label, this asks for it to be forgotten.
FORGET = ""
# The model is tuned again once this share of a class has come or gone.
_STALE = 0.1


class Outcome(Enum):
    LEARNED = "learned"
    MOVED = "moved from the other class"
    KNOWN = "already known"
    CONFLICT = "given as both ham and spam"
    FORGOTTEN = "forgotten"
    UNKNOWN = "never learned"

    @property
    def is_change(self) -> bool:
        return self in (Outcome.LEARNED, Outcome.MOVED, Outcome.FORGOTTEN)


def new_model() -> Model:
    columns = tuple(Column(name, kind, "presence") for name, kind in TYPES.items())
    model = Model(Settings(), Schema(columns, named=True, label="label"))
    model.extras, model.private = Ledger({}).state(), True
    return model


def teach(model: Model, posts: Iterable[Post]) -> list[tuple[str, Outcome]]:
    """Learn, move or forget messages, as their labels say. Returns each one's path and outcome.

    Of several copies of a message the first decides. After an error the model must be dropped.
    """
    if not model.extras:
        raise BayesicError(
            "This model was not made by bayesic mail learn, so it has no record of which messages "
            "it has learned. Give mail learn a new file name."
        )
    ledger = Ledger(model.extras)
    seen: dict[bytes, str] = {}
    outcomes: list[tuple[str, Outcome]] = []

    def additions() -> Iterator[Post]:
        for post in posts:
            added, removed = {}, {}
            for row, (message, label) in enumerate(zip(post.messages, post.labels, strict=True)):
                before = ledger.labels.get(message.identity, FORGET)
                outcome = _outcome(before, label)
                if seen.setdefault(message.identity, label) != label:
                    outcome = Outcome.CONFLICT
                outcomes.append((post.paths[row], outcome))
                if outcome.is_change and before:
                    ledger.remove(message)
                    removed[row] = before
                if outcome.is_change and label:
                    ledger.add(message, label)
                    added[row] = label
            if removed:
                model.forget(Data(_Posts([_relabelled(post, removed)])))
            if added:
                yield _relabelled(post, added)

    if counted := tally(_batches(model, additions()), model.schema, model.settings, sampled=False):
        model.finish(counted)
    sizes = class_sizes(model)
    # People teach more spam than ham because it is at hand. That must not count against a message.
    model.settings.class_prior = "uniform" if sizes["spam"] > sizes["ham"] else None
    if not model.is_empty:
        model.adopt(model.statistics)
    if all(sizes.values()) and any(ledger.changes[name] > _STALE * sizes[name] for name in CLASSES):
        _tune(model, ledger)
    model.extras = ledger.state()
    return outcomes


def _outcome(before: str, label: str) -> Outcome:
    if label == FORGET:
        return Outcome.FORGOTTEN if before else Outcome.UNKNOWN
    return Outcome.KNOWN if before == label else Outcome.MOVED if before else Outcome.LEARNED


def _tune(model: Model, ledger: Ledger) -> None:
    posts = [
        Post(m, [""] * len(m), [name] * len(m)) for name in CLASSES if (m := ledger.sample(name))
    ]
    sample = Sample(model.schema, len(CLASSES) * SAMPLE_SIZE, model.settings.random_state)
    for batch in _batches(model, posts):
        sample.add(batch.table, batch.classes, batch.y, batch.weight)
    if len(posts) == len(CLASSES):
        model.retune(model.draw(sample))
        ledger.changes = dict.fromkeys(CLASSES, 0)


def _relabelled(post: Post, labels: dict[int, str]) -> Post:
    messages, paths = [post.messages[row] for row in labels], [post.paths[row] for row in labels]
    return Post(messages, paths, list(labels.values()))


def _batches(model: Model, posts: Iterable[Post]) -> Iterator[Batch]:
    return Data(_Posts(posts)).labelled(model.schema)


class _Posts(Source):
    def __init__(self, posts: Iterable[Post]) -> None:
        self.posts = posts

    def open(self, request: Request) -> Reading:
        return Reading(TYPES, "label", map(Post.chunk, self.posts))
