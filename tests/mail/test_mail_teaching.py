import numpy as np
import pytest
from hypothesis import given
from mail.letters import MIME, lesson, letter, letters, mutated, post

from bayesic.mail import sample
from bayesic.mail.judging import class_sizes, judge
from bayesic.mail.ledger import Ledger
from bayesic.mail.marking import marked
from bayesic.mail.store import Store
from bayesic.mail.teaching import FORGET, Outcome, new_model, teach
from bayesic.mail.verdicts import UNSURE, Cutoffs
from bayesic.messages import BayesicError
from bayesic.model import file
from bayesic.model.data import Data
from bayesic.model.model import Model
from bayesic.model.settings import Settings
from bayesic.sources.mail.columns import COLUMNS, parse

NEW = [parse(letter("ham", 900)), parse(letter("spam", 900))]


def scores(model):
    return model.scores(next(Data(rows(NEW)).unlabelled(model.schema)).table)


def rows(messages):
    return [
        dict(zip(COLUMNS, map(bytes.decode, message.columns), strict=True)) for message in messages
    ]


def verdicts(model):
    return [verdict.name for verdict in judge(model, NEW, Cutoffs())]


@given(raw=mutated(letter("ham", 900), MIME, b""))
def test_one_message_is_judged_as_it_is_among_others(trained, raw):
    model, message = file.load(trained), parse(raw)
    (alone,), among = judge(model, [message], Cutoffs()), judge(model, [message, *NEW], Cutoffs())
    assert alone.p_spam == pytest.approx(among[0].p_spam, rel=1e-9)


def test_a_model_of_other_settings_judges_one_message_by_them():
    learned = [parse(raw) for raw in letters("ham", 100) + letters("spam", 25)]
    model = Model(Settings(textbook=True, min_token_length=6, columns="multinomial"))
    model.fit(Data(rows(learned), ["ham"] * 100 + ["spam"] * 25))
    assert judge(model, NEW[:1], Cutoffs()) == judge(model, NEW, Cutoffs())[:1]


def test_a_message_counts_once_even_after_the_filter(trained):
    model = file.load(trained)
    assert lesson(model, [marked(letter("spam", 3), UNSURE)], "spam") == [Outcome.KNOWN]
    assert (scores(model) == scores(file.load(trained))).all()
    assert lesson(model, [letter("ham", 500)] * 2, "ham") == [Outcome.LEARNED, Outcome.KNOWN]


def test_moving_equals_teaching_it_right_the_first_time(trained):
    moved, right, raw = file.load(trained), file.load(trained), letter("spam", 500)
    lesson(moved, [raw], "ham")
    assert lesson(moved, [raw.replace(b"\n", b"\r\n")], "spam") == [Outcome.MOVED]
    lesson(right, [raw], "spam")
    assert class_sizes(moved) == {"ham": 120, "spam": 61}
    np.testing.assert_allclose(scores(moved), scores(right))


def test_many_posts_are_taken_back_like_one(trained):
    apart, together, raws = file.load(trained), file.load(trained), letters("ham", 40)
    teach(apart, [post([raw], "spam") for raw in raws])
    lesson(together, raws, "spam")
    assert class_sizes(apart) == {"ham": 80, "spam": 100}
    np.testing.assert_allclose(scores(apart), scores(together), rtol=1e-6)


def test_forgetting_leaves_no_trace(trained, model_path):
    model, raw = file.load(trained), letter("ham", 500)
    lesson(model, [raw], "ham")
    assert lesson(model, [raw, letter("ham", 501)], FORGET) == [Outcome.FORGOTTEN, Outcome.UNKNOWN]
    np.testing.assert_allclose(scores(model), scores(file.load(trained)))
    file.save(model, model_path)
    assert b"ownham500" not in model_path.read_bytes()
    assert parse(raw).identity not in model_path.read_bytes()


def test_everything_can_be_forgotten_and_taught_again(trained, model_path):
    model = file.load(trained)
    lesson(model, letters("ham", 120) + letters("spam", 60), FORGET)
    file.save(model, model_path)
    model = file.load(model_path)
    assert verdicts(model) == ["unsure", "unsure"]
    teach(model, [post(letters("ham", 120), "ham"), post(letters("spam", 60), "spam")])
    np.testing.assert_allclose(scores(model), scores(file.load(trained)), rtol=1e-6)


def test_the_sample_survives_renumbering_and_ignores_order(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "SIZE", 15)
    direct, winding = new_model(), new_model()
    teach(direct, [post(letters("ham", 120), "ham"), post(letters("spam", 60), "spam")])
    for raws, label in [
        (letters("spam", 5), "ham"),
        (letters("ham", 999, 990), "spam"),
        (letters("spam", 5), "spam"),
        (letters("ham", 999, 990), FORGET),
        (letters("spam", 60), "spam"),
        (letters("ham", 120), "ham"),
    ]:
        lesson(winding, raws, label)
        file.save(winding, tmp_path / "model")
        winding = file.load(tmp_path / "model")
    assert len(winding.extras["offsets"]) == 2 * 15 + 1
    np.testing.assert_allclose(scores(winding), scores(direct), rtol=1e-6)


def test_the_sample_tunes_as_the_rows_themselves_would(trained):
    model, reference = file.load(trained), file.load(trained)
    learned = [parse(raw) for raw in letters("ham", 120) + letters("spam", 60)]
    reference.tune(Data(rows(learned), ["ham"] * 120 + ["spam"] * 60))
    np.testing.assert_allclose(model.tuning.values, reference.tuning.values, atol=1e-6)


def test_one_at_a_time_is_unsure_until_there_is_enough():
    model = new_model()
    lesson(model, letters("ham", 100), "ham")
    for raw in letters("spam", 25):
        assert verdicts(model) == ["unsure", "unsure"]
        lesson(model, [raw], "spam")
    assert verdicts(model) == ["ham", "spam"]
    assert model.tuning.is_current(model.statistics)


def test_much_spam_does_not_raise_its_prior(trained):
    model = file.load(trained)
    lesson(model, letters("spam", 400), "spam")
    assert np.exp(model.log_prior()) == pytest.approx([0.5, 0.5])


def test_a_model_changed_by_other_means_is_not_taught(trained):
    model = file.load(trained)
    model.learn(Data(rows(NEW), ["ham", "spam"]))
    with pytest.raises(BayesicError, match="did not teach it"):
        lesson(model, [letter("ham", 900)], "ham")


def test_later_lessons_of_a_group_overrule_earlier_ones(model_path):
    outcomes = Store(model_path, create=False).teach([(NEW[0], c) for c in ("ham", "spam", "spam")])
    assert outcomes == [Outcome.LEARNED, Outcome.MOVED, Outcome.KNOWN]
    assert Ledger(file.load(model_path).extras).labels[NEW[0].identity] == "spam"


@pytest.mark.parametrize("name", ["loaded", "made"])
def test_a_model_outlasts_its_file(model_path, caplog, name):
    path = model_path.rename(model_path.with_name("loaded")).with_name(name)
    store = Store(path, create=True)
    store.teach([(NEW[0], "ham")])
    sizes, away = class_sizes(store.model), path.rename(path.with_name("away"))
    for _ in range(2):
        store.judge(NEW[0], Cutoffs())
        with pytest.raises(FileNotFoundError):
            store.teach([(NEW[1], "spam")])
    assert class_sizes(store.model) == sizes and not path.exists()
    assert caplog.text.count("Keeping the model") == 1
    away.rename(path)
    assert store.teach([(NEW[0], "ham"), (NEW[1], "spam")]) == [Outcome.KNOWN, Outcome.LEARNED]
    path.unlink()
    store.judge(NEW[0], Cutoffs())
    assert caplog.text.count("Keeping the model") == 2


def test_a_lesson_that_was_not_saved_is_not_known(model_path, monkeypatch):
    def full(*_, **__):
        raise OSError("No space left on device")

    store = Store(model_path, create=False)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(file, "save", full)
        store.teach([(NEW[0], "ham")])
    assert store.teach([(NEW[0], "ham")]) == [Outcome.LEARNED]


@pytest.mark.parametrize(
    ("odds", "name"), [(0.99, "ham"), (1, "unsure"), (99.9, "unsure"), (100.1, "spam")]
)
def test_cutoffs_follow_the_cost_ratio(odds, name):
    verdict = Cutoffs().verdict(np.log(odds))
    assert (verdict.name, verdict.p_spam) == (name, pytest.approx(odds / (1 + odds)))
    assert (verdict.score >= 5) == (name == "spam")
