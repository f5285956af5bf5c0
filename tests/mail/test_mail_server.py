import contextlib
import re
import shutil
import socket
import stat
import subprocess
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from mail.letters import BAYESIC, OUR_HEADERS, lesson, letter, mutated, run

from bayesic.mail import listening
from bayesic.mail.judging import class_sizes
from bayesic.mail.teaching import FORGET
from bayesic.messages import BayesicError
from bayesic.model import file

HAM, SPAM = letter("ham", 900), letter("spam", 900)
needs_spamc = pytest.mark.skipif(not shutil.which("spamc"), reason="needs spamc")


class Running(NamedTuple):
    model: Path
    address: str

    def connect(self):
        if self.address.startswith("127.0.0.1:"):
            return socket.create_connection(tuple(self.address.split(":")), 60)
        client = socket.socket(socket.AF_UNIX)
        client.connect(self.address)
        client.settimeout(60)
        return client

    def ask(self, data):
        with self.connect() as client:
            client.sendall(data)
            client.shutdown(socket.SHUT_WR)
            return client.makefile("rb").read()

    def spamc(self, *options, stdin=b""):
        return run("spamc", "-x", "-U", self.address, *options, stdin=stdin)


@contextlib.contextmanager
def serving(model, *options):
    args = [BAYESIC, "mail", "serve", "--model", model, *options]
    with subprocess.Popen(args, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready = next(line for line in process.stderr if line.startswith("Listening on "))
            yield Running(model, ready.split()[-1])
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()
        assert process.wait() == 0


@pytest.fixture(scope="module")
def server(trained):
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as folder:
        model, path = Path(shutil.copy(trained, folder)), Path(folder, "socket")
        with serving(model, "--socket", path, "--allow-learning", "--max-size", "9000") as running:
            assert stat.S_IMODE(path.stat().st_mode) == 0o600
            yield running
        assert not path.exists()


@pytest.fixture(scope="module")
def strict(trained, tmp_path_factory):
    model = Path(shutil.copy(trained, tmp_path_factory.mktemp("strict")))
    with serving(model, "--port", "0", "--timeout", "0.5") as running:
        assert running.address.startswith("127.0.0.1:")
        yield running


def request(command, body, *headers, version="1.5"):
    lines = [f"{command} SPAMC/{version}", f"Content-length: {len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


@needs_spamc
def test_spamc_checks_and_reports(server):
    assert server.spamc("-K").returncode == 0
    assert [server.spamc("-c", stdin=raw).returncode for raw in (HAM, SPAM)] == [0, 1]
    assert server.spamc("-y", stdin=SPAM).stdout == b"BAYESIC_SPAM"
    assert b"Bayesic: No" in server.spamc("-R", stdin=HAM).stdout
    assert b"Bayesic: Yes" in server.spamc("-r", stdin=SPAM).stdout
    assert server.spamc("-r", stdin=HAM).stdout == b""


@needs_spamc
@pytest.mark.parametrize("options", [(), ("--headers",)])
@pytest.mark.parametrize(
    "raw", [SPAM, SPAM.replace(b"\n", b"\r\n"), b"A: b\n\r\nc\n\nd\n", b"\nno headers\n\nat all"]
)
def test_spamc_filters_without_changing_a_byte(server, raw, options):
    out = server.spamc(*options, stdin=raw).stdout
    assert OUR_HEADERS.subn(b"", out) == (raw, 1)


@needs_spamc
def test_a_confirmed_lesson_is_on_disk(server):
    before = class_sizes(file.load(server.model))
    for label, reply, gained in (
        ("ham", b"successfully", {"ham": 1}),
        ("ham", b"already", {"ham": 1}),
        ("spam", b"successfully", {"spam": 1}),
        ("forget", b"successfully", {}),
        ("forget", b"already", {}),
    ):
        assert reply in server.spamc("-L", label, stdin=letter("spam", 700)).stdout
        expected = {name: size + gained.get(name, 0) for name, size in before.items()}
        assert class_sizes(file.load(server.model)) == expected


def test_no_lesson_is_lost_among_clients_and_another_writer(server):
    def work(i):
        raw = letter("ham", 1000 + i)
        if i % 20 == 0:
            with file.editing(server.model) as model:
                return lesson(model, [raw], "ham")[0].is_change
        if i % 2:
            return b"Spam: False" in server.ask(request("CHECK", raw))
        reply = server.ask(request("TELL", raw, "Message-class: ham", "Set: local, remote"))
        return reply == b"SPAMD/1.1 0 EX_OK\r\nDidSet: local\r\n\r\n"

    before = class_sizes(file.load(server.model))["ham"]
    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(work, range(120)))
    assert class_sizes(file.load(server.model))["ham"] == before + 60


SUMMARY = rb"SPAMD/1\.1 0 EX_OK\r\nSpam: True ; \d+\.\d / 5\.0\r\n\r\n"


@pytest.mark.parametrize(
    ("data", "reply"),
    [
        (b"PING SPAMC/1.5\r\n\r\n", rb"SPAMD/1\.5 0 PONG\r\n"),
        (b"SKIP SPAMC/1.5\r\n\r\n", rb""),
        (request("CHECK", SPAM, "User: me", "Undefined: yet"), SUMMARY),
        (b"CHECK SPAMC/1.0\r\n\r\n" + SPAM, SUMMARY),
        (request("CHECK", zlib.compress(SPAM), "Compress: zlib"), SUMMARY),
        (request("REPORT", SPAM, version="1.2"), SUMMARY + rb"Bayesic: Yes.*\n"),
        (request("TELL", SPAM, "Set: remote"), rb"SPAMD/1\.1 0 EX_OK\r\n\r\n"),
    ],
)
def test_replies_follow_the_protocol(server, data, reply):
    assert re.fullmatch(reply, server.ask(data))


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 100, 76),
        (b"CHECK SPAMC/1.5\r\n" + b"a" * 20_000, 76),
        (request("CHECK", SPAM)[:-5], 76),
        (request("TELL", SPAM, "Set: local"), 76),
        (request("TELL", SPAM, "Message-class: ham", "Set: local", "Remove: local"), 76),
        (request("CHECK", b"a" * 900_000), 65),
        (b"CHECK SPAMC/1.0\r\n\r\n" + b"a" * 9001, 65),
        (request("CHECK", zlib.compress(b"a" * 5_000_000), "Compress: zlib"), 65),
        (request("CHECK", zlib.compress(SPAM)[:-9], "Compress: zlib"), 65),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_gets_one_line(server, data, code):
    assert re.fullmatch(rb"SPAMD/1\.1 %d [^\r\n]+\r\n" % code, server.ask(data))


@settings(max_examples=150)
@given(data=mutated(*(request(command, HAM) for command in ("PROCESS", "HEADERS", "TELL"))))
def test_any_request_gets_a_reply(strict, data):
    assert re.match(rb"SPAMD/1\.1 (0|65|69|75|76) ", strict.ask(data))


def test_learning_is_off_by_default(strict):
    reply = strict.ask(request("TELL", SPAM, "Message-class: spam", "Set: local"))
    assert reply.startswith(b"SPAMD/1.1 69 ")


def test_an_idle_client_blocks_nobody_and_is_dropped(strict):
    with strict.connect() as idle:
        idle.sendall(b"CHECK SPAMC/1.5\r\n")
        assert b"PONG" in strict.ask(b"PING SPAMC/1.5\r\n\r\n")
        assert idle.makefile("rb").read().startswith(b"SPAMD/1.1 75 ")


def test_a_changed_model_is_used_and_a_damaged_one_is_not(strict, trained):
    def symbol():
        return strict.ask(request("SYMBOLS", SPAM)).rpartition(b"_")[2]

    with file.editing(strict.model) as model:
        lesson(model, [letter("spam", number) for number in range(50)], FORGET)
    assert symbol() == b"UNSURE"
    shutil.copy(trained, strict.model)
    assert symbol() == b"SPAM"
    strict.model.write_bytes(b"damaged")
    assert symbol() == b"SPAM"


def test_only_a_dead_socket_is_replaced(server):
    path = server.model.with_name("other")
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with listening.on_path(path, 0o660):
        assert stat.S_IMODE(path.stat().st_mode) == 0o660
    for taken in (Path(server.address), server.model):
        with pytest.raises(BayesicError, match="Cannot listen"), listening.on_path(taken, 0o600):
            pass
        assert taken.exists()
