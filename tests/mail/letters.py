"""Made-up mail, and ways to hand it to the product."""

import random
import re
import subprocess
import sys
from pathlib import Path

from hypothesis import strategies as st

from bayesic.mail.teaching import teach
from bayesic.sources.mail.columns import COLUMNS, parse
from bayesic.sources.mail.source import Post

BAYESIC = str(Path(sys.executable).with_name("bayesic"))
OUR_HEADERS = re.compile(
    rb"X-Spam-Flag: (YES|NO)\r?\nX-Spam-Status: (Yes|No|Unsure), "
    rb"score=-?\d+\.\d required=5\.0 p_spam=[01]\.\d+\r?\n"
)
WORDS = {
    "ham": "meeting agenda patch review lunch minutes draft thanks build garden notes friday",
    "spam": "winner pills casino cheap offer prize million loan bonus click urgent claim",
}


def letter(label, number):
    rng = random.Random(f"{label}{number}")
    words = [*WORDS[label].split(), "the", "and", "you", "today", "please"]
    return (
        f"Received: from mx.{label}.example ([192.0.2.{rng.randrange(9)}])\n"
        f"\tby mail.example.org with ESMTP id A{number}; Mon, 1 Jul 2024 10:00:00 +0000\n"
        f"From: {rng.choice(words)}@{label}.example\nTo: me@example.org\n"
        f"Subject: {' '.join(rng.sample(words, 3))}\nMessage-ID: <{number}@{label}.example>\n\n"
        f"{' '.join(rng.choices(words, k=25))}\nFrom here on, own{label}{number}\n"
    ).encode()


def letters(label, stop, start=0):
    return [letter(label, number) for number in range(start, stop)]


def mbox(raws):
    separator = b"From someone@example.org Mon Jul  1 10:00:00 2024\n"
    return b"".join(separator + re.sub(rb"(?m)^(>*From )", rb">\1", raw) + b"\n" for raw in raws)


def columns(raw):
    return dict(zip(COLUMNS, map(bytes.decode, parse(raw).columns), strict=True))


def post(raws, label):
    return Post([parse(raw) for raw in raws], [""] * len(raws), [label] * len(raws))


def lesson(model, raws, label):
    return [outcome for _, outcome in teach(model, [post(raws, label)])]


def run(*args, stdin=b"", **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120} | options
    return subprocess.run([str(arg) for arg in args], input=stdin, **options)


MIME = (
    b"From: =?utf-8?Q?Ren=C3=A9?= <r@example.org>\nSubject: =?gb2312?B?xOO6ww==?=\n"
    b'Content-Type: multipart/mixed; boundary="b"\n\n--b\nContent-Type: text/html; charset=utf-8\n'
    b"Content-Transfer-Encoding: quoted-printable\n\n<p>caf=C3=A9 <a href=3D'http://a.example/'>x\n"
    b"--b\nContent-Type: message/rfc822\n\nContent-Transfer-Encoding: base64\n\naGVsbG8=\n--b--\n"
)
_PIECES = (
    *(b"\n", b"\r\n", b"\r", b"\n\n", b"\0", b"\xff\xfe", b" ", b":", b";", b'"', b"=?", b"?="),
    *(b"\nFrom x\n", b"\n>From ", b"\n--b\n", b"<!--", b"; charset=utf-7", b"; charset=utf-16"),
)


@st.composite
def mutated(draw, *originals):
    """One of the originals, with some stretches cut out or replaced."""
    data = draw(st.sampled_from(originals))
    for _ in range(draw(st.integers(0, 5))):
        at, cut = draw(st.integers(0, len(data))), draw(st.sampled_from([0, 0, 1, 7, 10**4]))
        data = data[:at] + draw(st.sampled_from(_PIECES) | st.binary(max_size=4)) + data[at + cut :]
    return data
