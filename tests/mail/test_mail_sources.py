import gzip
import mailbox
import stat

import pytest
from mail.letters import letter, letters, mbox

import bayesic
from bayesic.messages import BayesicError
from bayesic.sources import inputs
from bayesic.sources.contract import Request
from bayesic.sources.inputs import Input
from bayesic.sources.mail import source
from bayesic.sources.mail.columns import parse
from bayesic.sources.mail.mailboxes import is_mail

RAWS = letters("ham", 5)


def read(*paths):
    posts = source.MailSource([Input(str(path)) for path in paths]).posts()
    return [pair for post in posts for pair in zip(post.paths, post.messages, strict=True)]


def messages(*paths):
    return sorted(message for _, message in read(*paths))


def labels(*paths):
    chunks = bayesic.read(*paths).open(Request(labelled=True)).chunks
    return [label for chunk in chunks for label in chunk.labels.to_pylist()]


def filled(box, raws=RAWS):
    for raw in raws:
        box.add(raw)
    box.close()
    return box


@pytest.mark.parametrize("kind", [mailbox.mbox, mailbox.Maildir, mailbox.MH])
def test_mailboxes_of_the_standard_library_are_recognised(tmp_path, kind):
    filled(kind(tmp_path / "box"))
    assert is_mail(tmp_path / "box")
    assert messages(tmp_path / "box") == sorted(map(parse, RAWS))


@pytest.mark.parametrize(
    "save",
    [
        gzip.compress,
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n>From", b"\nFrom"),
        lambda data: data.replace(b"\n\nFrom someone", b"\nFrom someone"),
        lambda data: data.replace(b"someone@example.org Mon", b"- Mon"),
    ],
)
def test_an_mbox_as_programs_save_it(tmp_path, save):
    (tmp_path / "box").write_bytes(save(mbox(RAWS)))
    assert read(tmp_path / "box") == [
        (f"{tmp_path}/box:{number}", parse(raw)) for number, raw in enumerate(RAWS, 1)
    ]


def test_blocks_and_worker_processes_change_nothing(tmp_path, monkeypatch):
    raws = letters("ham", 300)
    (tmp_path / "box").write_bytes(mbox(raws))
    monkeypatch.setattr(inputs, "BLOCK_BYTES", 97)
    monkeypatch.setattr(source, "BATCH_BYTES", 9000)
    assert [message for _, message in read(tmp_path / "box")] == list(map(parse, raws))


def test_only_a_maildirs_own_delivered_mail_is_read(tmp_path):
    box = filled(mailbox.Maildir(tmp_path / "box"))
    filled(box.add_folder("Junk"), letters("spam", 2))
    (tmp_path / "box/tmp/unfinished").write_bytes(letter("ham", 9))
    (tmp_path / "box/dovecot-uidlist").write_bytes(letter("ham", 8))
    assert messages(tmp_path / "box") == sorted(map(parse, RAWS))
    assert labels(tmp_path / "box") == ["INBOX"] * 5 + ["Junk"] * 2


def test_other_files_are_left_out_of_a_folder_and_refused_alone(tmp_path, caplog):
    (tmp_path / "a.eml").write_bytes(b"\xef\xbb\xbf" + RAWS[0])
    (tmp_path / "notes.txt").write_text("Dear all,\n\nhello")
    assert read(tmp_path) == [(f"{tmp_path}/a.eml", parse(RAWS[0]))]
    assert "notes.txt is not mail" in caplog.text
    with pytest.raises(BayesicError, match="is not mail"):
        read(tmp_path / "notes.txt")


@pytest.mark.parametrize(
    "text",
    ["Hi Peter,\n\nFrom: me\nTo: you", "Subject: a\nSubject: b\n", "From the start\nit rained", ""],
)
def test_ordinary_text_is_not_claimed(tmp_path, text):
    (tmp_path / "a").write_text(text)
    assert not is_mail(tmp_path / "a")
    assert not is_mail(tmp_path)


def test_each_mailbox_is_a_class(tmp_path):
    filled(mailbox.Maildir(tmp_path / "home"))
    (tmp_path / "work.mbox").write_bytes(mbox(letters("spam", 2)))
    expected = ["home"] * 5 + ["work"] * 2
    assert labels(tmp_path) == labels(tmp_path / "home", tmp_path / "work.mbox") == expected


def test_the_estimator_sorts_mail_and_keeps_its_model_private(tmp_path):
    for label in ("ham", "spam"):
        (tmp_path / label).write_bytes(mbox(letters(label, 15)))
    model = bayesic.NaiveBayes().fit(bayesic.read(tmp_path / "ham", tmp_path / "spam"))
    (tmp_path / "new").write_bytes(mbox([letter("spam", 99), letter("ham", 99)]))
    assert model.predict(bayesic.read(tmp_path / "new")).tolist() == ["spam", "ham"]
    model.save(tmp_path / "model")
    assert stat.S_IMODE((tmp_path / "model").stat().st_mode) == 0o600
    plain = bayesic.NaiveBayes().fit(["casino prize pills", "lunch agenda patch"], ["spam", "ham"])
    assert plain.predict(bayesic.read(tmp_path / "new")).tolist() == ["spam", "ham"]
