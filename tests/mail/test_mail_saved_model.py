"""A mail model of format version 1 still opens, judges as it did, and knows its messages."""

from pathlib import Path

import pytest
from mail.letters import MIME, lesson, letter, letters

from bayesic.mail.judging import class_sizes, judge
from bayesic.mail.teaching import FORGET, Outcome
from bayesic.mail.verdicts import Cutoffs
from bayesic.model import file
from bayesic.sources.mail.columns import parse

PATH = Path(__file__).parents[1] / "models" / "v1-mail.model"
# What it was taught.
HAM, SPAM = letters("ham", 100), [*letters("spam", 30), MIME]
MIXED = letter("ham", 900).partition(b"\n\n")[0] + b"\n\nwinner pills casino cheap offer prize"


@pytest.mark.parametrize(
    ("raw", "name", "p_spam"),
    [
        (letter("ham", 900), "ham", 1.3493979172551554e-05),
        (letter("spam", 900), "spam", 0.9999325714459827),
        (MIXED, "ham", 0.2777135705407135),
        (MIME, "spam", 0.9909671253578952),
    ],
    ids=["ham", "spam", "mixed", "mime"],
)
def test_it_gives_the_recorded_verdicts(raw, name, p_spam):
    (verdict,) = judge(file.load(PATH), [parse(raw)], Cutoffs())
    assert verdict.name == name
    assert (verdict.p_spam, 1 - verdict.p_spam) == pytest.approx((p_spam, 1 - p_spam), rel=1e-6)


def test_it_knows_its_messages_and_learns_more():
    model = file.load(PATH)
    assert set(lesson(model, HAM, "ham") + lesson(model, SPAM, "spam")) == {Outcome.KNOWN}
    assert lesson(model, [MIME, MIXED], FORGET) == [Outcome.FORGOTTEN, Outcome.UNKNOWN]
    assert set(lesson(model, letters("spam", 50, 30), "spam")) == {Outcome.LEARNED}
    assert class_sizes(model) == {"ham": 100, "spam": 50}
    assert judge(model, [parse(letter("spam", 900))], Cutoffs())[0].name == "spam"
