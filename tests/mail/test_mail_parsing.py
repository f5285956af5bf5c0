import base64
import email.policy
import re
from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mail.letters import MIME, columns, letter, mbox, mutated
from selectolax.lexbor import LexborHTMLParser

from bayesic.sources.mail.columns import parse

PLAIN = letter("ham", 1)


def with_body(body, headers=b""):
    return columns(b"Subject: hello\n" + headers + b"\n" + body)


@pytest.mark.parametrize(
    "header",
    [
        b"Subject: =?utf-8?B?A?=",
        b"Subject: =?nonesuch?Q?a?= =?hex?B?YQ==?= =?idna?Q?=FF?=",
        b"Content-Type: text/plain; charset=nonesuch",
        b"Content-Type: text/plain; charset=zlib",
        b"Content-Type: text/plain; charset=\0",
        b"Content-Type: ;;;",
        b"Message-ID: <[a@b.example]>",
    ],
)
def test_a_broken_header_does_not_hide_the_body(header):
    assert columns(header + b"\n\nthe body")["body"] == "the body"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: base64.b64encode(text),
        lambda text: base64.b64encode(text).rstrip(b"="),
        lambda text: base64.encodebytes(text) + b"===",
        lambda text: base64.b64encode(text[:4]) + b"\n" + base64.b64encode(text[4:]),
    ],
)
def test_base64_gives_the_plain_text(spoil):
    text = b"many words on one line " * 30 + b"end!"
    found = with_body(spoil(text), b"Content-Transfer-Encoding: BASE64\n")
    assert found["body"] == with_body(text)["body"] == text.decode()


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("gb2312", "gbk", "朱镕基说今天天气很好"),
        ("iso-8859-1", "cp1252", "“café” €5"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("ISO-2022-JP", "iso2022_jp", "こんにちは"),
        ("us-ascii", "utf-8", "naïve café"),
        ("default", "gbk", "今天天气很好，我们一起去公园散步，然后回家吃晚饭。"),
    ],
)
def test_text_is_decoded_as_it_was_meant(label, codec, text):
    header = f'Content-Type: text/plain; charset="{label}"\n'.encode()
    assert with_body(text.encode(codec), header)["body"] == text


def test_a_character_split_between_encoded_words_is_joined():
    raw = b"Subject: a =?utf-8?Q?caf=C3?=\n =?utf-8?B?qQ==?= b\n\n"
    assert columns(raw)["subject"] == "a café b"


def test_a_multipart_whose_boundary_never_appears_is_text():
    found = with_body(b"still here", b"Content-Type: multipart/mixed; boundary=never\n")
    assert found["body"] == "still here"


def test_a_boundary_may_start_like_another():
    inner = b"Content-Type: multipart/mixed; boundary=b2\n\n--b2\n\none\n--b2\n\ntwo\n--b2--"
    body = b"preamble\n--b\n" + inner + b"\n--b \n\nthree\n--b--\nepilogue"
    assert (
        with_body(body, b"Content-Type: multipart/mixed; boundary=b\n")["body"] == "one two three"
    )


def test_markup_splits_no_word_and_gives_link_hosts():
    page = b"<style>p{}</style>V<!-- -->ia<b>gra</b><p><a href='https://bank@evil.example/x'>go</a>"
    found = with_body(page, b"Content-Type: text/html\n")
    assert found["body"].split() == ["Viagra", "go"]
    assert found["links"] == "evil example"


def test_an_attachment_alone_gives_structure():
    headers = b'Content-Type: application/zip; name="a.zip"\nContent-Transfer-Encoding: base64\n'
    found = with_body(b"UEsDBA==", headers)
    assert found["body"] == ""
    assert {"application_zip", "file_zip"} <= set(found["structure"].split())


@given(
    words=st.lists(st.text("abcéß中ж=.", min_size=1, max_size=30), min_size=1, max_size=40),
    encoding=st.sampled_from(["base64", "quoted-printable", "8bit"]),
)
def test_what_the_email_package_writes_is_read_back(words, encoding):
    message = EmailMessage(email.policy.SMTP)
    message["Subject"] = words[0]
    message.set_content(" ".join(words), cte=encoding)
    message.add_alternative("<p>rich</p>", subtype="html")
    message.add_attachment(b"\0\1", "image", "png", filename="é.png")
    found = columns(message.as_bytes())
    assert found["subject"] == words[0]
    assert found["body"].split() == [*words, "rich"]
    assert "file_png" in found["structure"]


@pytest.mark.parametrize(
    "header",
    [
        b"X-Spam-Flag: YES",
        b"X-Spam-Status: Yes,\n\ttests=ALL",
        b"X-Bogosity: Spam",
        b"X-Some-New-Filter: junk",
        b"Status: RO",
        b"X-Keywords: Junk",
        b"X-Mozilla-Status: 0001",
        b"Return-Path: <a@b.example>\nDelivered-To: me@example.org",
        b"Received: from localhost (localhost [127.0.0.1]) by mail.example.org (amavis); today",
        b"Received: from mail.example.org\n\tby mail.example.org with LMTP id x; today",
        b"From MAILER-DAEMON Mon Jul  1 10:00:00 2024",
    ],
)
def test_what_filters_and_mailboxes_add_changes_nothing(header):
    assert parse(header + b"\n" + PLAIN) == parse(PLAIN)


@pytest.mark.parametrize(
    "tag",
    ["[SPAM]", "***SPAM***", "*** SPAM ***", "{Spam?}", "[SPAM 7.5]", "SPAM:", "[Suspected Spam]"],
)
def test_a_subject_tag_changes_nothing(tag):
    assert parse(PLAIN.replace(b"Subject: ", f"Subject: {tag} ".encode())) == parse(PLAIN)


def test_a_subject_about_spam_is_kept():
    assert columns(b"Subject: [Spambayes] less spam\n\n")["subject"] == "[Spambayes] less spam"


@pytest.mark.parametrize("semicolon", [b";", b""])
def test_dates_are_no_evidence_but_tell_messages_apart(semicolon):
    first = b"Date: 1 Jul 2024\n" + PLAIN.replace(b";", semicolon)
    later = first.replace(b"1 Jul 2024", b"9 Aug 2031").replace(b"id A1", b"id Z9")
    assert parse(first).columns == parse(later).columns
    assert parse(first).identity != parse(later).identity


@pytest.mark.parametrize("raw", [PLAIN, MIME])
def test_line_ends_and_mbox_quoting_change_nothing(raw):
    assert parse(raw.replace(b"\n", b"\r\n")) == parse(mbox([raw])) == parse(raw)


def test_deep_nesting_is_read_as_text():
    layers = (b"Content-Type: multipart/mixed; boundary=%d_\n\n--%d_\n" % (i, i) for i in range(99))
    assert columns(b"".join(layers) + b"\nthe core")["body"].endswith("the core")
    assert "rfc822" in columns(b"Content-Type: message/rfc822\n\n" * 5000)["structure"]


@pytest.mark.parametrize(
    "page",
    [
        "<HTML><title>a</title><P CLASS=x>b<BR/>c &amp; d&nbsp;&#101;</p>",
        """a<a title="1 > 2" alt='>' id=it's>b</a> 1 < 2""",
        "<!doctype html><?xml x?>a<!-->b<!-- <p> -->c<script>1<p>2</script>d<STYLE a=b>e",
        "a<styled>b</ x>c<img src=",
    ],
)
def test_html_reads_as_in_a_standard_parser(page):
    found = with_body(page.encode(), b"Content-Type: text/html\n")
    tree = LexborHTMLParser(re.sub(r"(?i)<(?=/?(?:p|br|title|img)\b)", " <", page))
    tree.strip_tags(["script", "style"])
    assert found["body"].split() == tree.root.text().split()


def test_html_that_would_stall_or_stop_a_parser():
    page = b"<p>" + b"".join(b"<b id=%d>" % i for i in range(5000)) + b"<p>x" * 50_000
    found = with_body(b"&#" + b"9" * 5000 + page, b"Content-Type: text/html\n")
    assert set(found["body"].split()) == {"x"}


def test_padding_does_not_hide_text():
    assert with_body(b"a" + b" " * 100_000 + b"b")["body"] == "a b"


@settings(max_examples=200)
@given(mutated(PLAIN, MIME))
def test_any_bytes_are_a_message(raw):
    assert len(columns(raw)) == 6  # each in valid UTF-8
