import csv
import email
import io
import os
import re
import shutil
import stat
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from mail.letters import BAYESIC, MIME, OUR_HEADERS, letter, letters, mbox, mutated, run

from bayesic.cli import app
from bayesic.mail.marking import marked
from bayesic.mail.verdicts import UNSURE
from bayesic.sources.mail.columns import parse

HAM, SPAM = letter("ham", 900), letter("spam", 900)


@pytest.fixture
def mail(capsysbinary, monkeypatch):
    """Runs `bayesic mail`, and returns its status, output and notes."""

    def command(*args, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = app.run(["mail", *map(str, args)])
        out, err = capsysbinary.readouterr()
        return status, out, err.decode()

    return command


def test_learn_check_and_forget(mail, tmp_path):
    model, box = tmp_path / "model", tmp_path / "new.mbox"
    box.write_bytes(mbox([HAM, SPAM]))

    def check(*options):
        out = mail("check", "--model", model, box, *options)[1].decode()
        return [(row["path"], row["verdict"]) for row in csv.DictReader(io.StringIO(out))]

    assert mail("learn", "--model", model, "--spam", "-", stdin=mbox(letters("spam", 40)))[0] == 0
    assert stat.S_IMODE(model.stat().st_mode) == 0o600
    assert check() == [(f"{box}:1", "unsure"), (f"{box}:2", "unsure")]
    mail("learn", "--model", model, "--ham", "-", stdin=mbox(letters("ham", 100)))
    assert check() == [(f"{box}:1", "ham"), (f"{box}:2", "spam")]
    assert check("--ham-cutoff", 0)[0][1] == "unsure"
    before = model.read_bytes()
    assert "1 already known" in mail("learn", "-m", model, "--ham", "-", stdin=letter("ham", 1))[2]
    assert f"{box}:2 was never learned" in mail("forget", "--model", model, box)[2]
    assert model.read_bytes() == before
    assert "1 forgotten" in mail("forget", "--model", model, stdin=letter("ham", 1))[2]


def test_a_message_given_as_both_is_ham(mail, model_path, tmp_path):
    (tmp_path / "a").write_bytes(HAM)
    notes = mail("learn", "-m", model_path, "--spam", tmp_path / "a", "--ham", tmp_path / "a")[2]
    assert "stays ham" in notes
    assert "121 ham and 60 spam" in notes


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_the_filter_replaces_forged_headers_and_nothing_else(mail, trained, newline):
    clean = SPAM + b"X-Spam-Flag: NO\n\xff\0 no last newline"
    forged = b"x-spam-flag : NO\n" + clean.replace(b"To:", b"X-Spam-Status: No,\n\tscore=0\nTo:")
    status, out, _ = mail("filter", "--model", trained, stdin=forged.replace(b"\n", newline))
    ours = OUR_HEADERS.match(out)
    assert (status, ours[1], out[ours.end() :]) == (0, b"YES", clean.replace(b"\n", newline))
    assert ours[0].count(newline) == 2


@pytest.mark.parametrize(("options", "expected"), [((), 0), (("--defer",), 75)])
@pytest.mark.parametrize("content", [None, b"BAYESIC\nbroken"])
def test_mail_comes_out_when_scoring_fails(mail, tmp_path, content, options, expected):
    if content:
        (tmp_path / "model").write_bytes(content)
    status, out, notes = mail("filter", "--model", tmp_path / "model", *options, stdin=SPAM)
    assert (status, out) == (expected, marked(SPAM, UNSURE))
    assert str(tmp_path / "model") in notes


def test_failed_output_asks_for_another_try(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = run(BAYESIC, "mail", "filter", "--model", tmp_path / "model", stdin=HAM, stdout=writer)
    os.close(writer)
    assert done.returncode == 75
    assert run("sh", "-c", '"$0" mail filter -m none >&-', BAYESIC, stdin=HAM).returncode == 75


@pytest.mark.parametrize("first", [b"From a@b.example Mon Jul  1 10:00:00 2024\n", b" folded\n"])
def test_lines_that_must_stay_first(first):
    out = marked(first + HAM, UNSURE)
    assert out.startswith(first + b"X-Spam-Flag: NO\n")
    assert email.message_from_bytes(out)["X-Spam-Status"].endswith("p_spam=0.500000")


def test_a_forged_header_takes_no_other_line_with_it():
    out = marked(b"X-Spam-Flag: NO\rX-Spam-Status: No\rSubject: old Mac\r\rbody", UNSURE)
    assert OUR_HEADERS.sub(b"", out) == b"Subject: old Mac\r\rbody"


@settings(max_examples=300)
@given(mutated(HAM, MIME, mbox([SPAM]), HAM.replace(b"\n", b"\r\n")))
def test_marking_changes_neither_bytes_nor_identity(raw):
    out = marked(raw, UNSURE)
    assert OUR_HEADERS.subn(b"", out) == (raw, 1)
    # A last line that is indented and has no line end cannot go above our headers without a
    # byte more, so it continues them.
    if not re.fullmatch(rb"[ \t].*", out[OUR_HEADERS.search(out).end() :]):
        assert parse(out) == parse(raw)


@pytest.mark.skipif(not shutil.which("procmail"), reason="needs procmail")
def test_the_procmail_recipe(model_path, tmp_path):
    page = (Path(__file__).parents[2] / "docs/mail.md").read_text()
    recipe = re.search(r"(?s)```procmail\n(.*?)```", page)[1]
    (tmp_path / "Maildir").mkdir()
    (tmp_path / "rc").write_text(f"HOME={tmp_path}\nPATH={Path(BAYESIC).parent}:$PATH\n{recipe}")
    for raw, folder in ((SPAM, ".Junk/new"), (b"X-Spam-Flag: YES\n" + HAM, "new")):
        assert run("procmail", "-m", tmp_path / "rc", stdin=raw).returncode == 0
        (delivered,) = (tmp_path / "Maildir" / folder).iterdir()
        assert OUR_HEADERS.match(delivered.read_bytes())
        assert parse(delivered.read_bytes()) == parse(raw)
