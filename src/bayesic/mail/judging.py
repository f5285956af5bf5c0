"""Score messages with a model."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.features import Rows
from bayesic.mail.ledger import CLASSES
from bayesic.mail.verdicts import COST_RATIO, UNSURE, Cutoffs, Verdict
from bayesic.messages import BayesicError
from bayesic.model.model import Model
from bayesic.sources.mail.columns import COLUMNS, Message
from bayesic.sources.mail.source import end_to_end, table
from bayesic.text.bag import Bag
from bayesic.text.strings import Strings
from bayesic.text.tokenizer import tokenize

# Fewer good messages cannot vouch for odds of COST_RATIO to one. Too little spam only lets more in.
FEWEST_HAM, FEWEST_SPAM = COST_RATIO, 25


def class_sizes(model: Model) -> dict[str, int]:
    """How much ham and spam the model has learned. Raises if it is no model of those."""
    sizes = dict.fromkeys(CLASSES, 0)
    if not model.is_empty:
        weights = model.statistics.class_weights.tolist()
        sizes |= zip(model.classes.tolist(), map(round, weights), strict=True)
    if tuple(sizes) != CLASSES or tuple(model.schema.names) != COLUMNS:
        raise BayesicError(
            "This is not a model of mail with the classes ham and spam. "
            "Make one with bayesic mail learn."
        )
    return sizes


def _are_enough(sizes: dict[str, int]) -> bool:
    return sizes["ham"] >= FEWEST_HAM and sizes["spam"] >= FEWEST_SPAM


def shortfall(model: Model) -> str | None:
    """Why every verdict is unsure, if it is."""
    if _are_enough(sizes := class_sizes(model)):
        return None
    return (
        f"The model has learned {sizes['ham']:,} ham and {sizes['spam']:,} spam. "
        f"Until it has {FEWEST_HAM} ham and {FEWEST_SPAM} spam, every verdict is unsure."
    )


def prepare(model: Model) -> None:
    """Tabulate every word's evidence now, as a model does once it has scored enough of them."""
    if not model.is_empty:
        families: Any = model.statistics.families
        unknown = [
            Rows([Bag(np.array([0, n]), np.full(n, -1, np.int32)) for n in family.features.sizes])
            for family in families
        ]
        model.score(unknown, np.zeros((1, len(model.classes))))


def judge(model: Model, messages: Sequence[Message], cutoffs: Cutoffs) -> list[Verdict]:
    sizes = class_sizes(model)
    if not all(sizes.values()) or not messages:
        return [UNSURE] * len(messages)
    # Only a model that `teach` made has extras, and so is sure to have the default settings.
    is_quick = len(messages) == 1 and model.extras
    scores = _scores_of_one(model, messages[0]) if is_quick else model.scores(table(messages))
    verdicts = [cutoffs.verdict(odds) for odds in (scores[:, 1] - scores[:, 0]).tolist()]
    if not _are_enough(sizes):
        return [UNSURE._replace(p_spam=verdict.p_spam) for verdict in verdicts]
    return verdicts


def _scores_of_one(model: Model, message: Message) -> Array:
    """For one row a table costs more than the scoring, so all its cells are tokenized at once."""
    data, offsets = end_to_end([message])
    tokens, firsts = tokenize(Strings.packed(np.frombuffer(data, np.uint8), offsets))
    families: Any = model.statistics.families
    encoded, scores = [], np.zeros((1, len(CLASSES)))
    for family, (start, stop) in zip(families, pairwise(firsts.tolist()), strict=True):
        ngrams, own = family.features.ngrams, tokens.take(slice(start, stop))
        bags = ngrams.bags(own, np.array([0, stop - start]), grow=False)
        encoded.append(Rows(list(map(Bag.distinct, bags, ngrams.sizes))))
    model.score(encoded, scores)
    return scores
