import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bayesic.messages import BayesicError
from bayesic.sources import limits, read
from bayesic.sources.contract import ColumnType

RSS = """<?xml version="1.0" encoding="ISO-8859-1"?><rss version="2.0"><channel><item>
<title>Café &amp; tea</title><description><![CDATA[<p>one</p><p>t<b>w</b>o</p>]]></description>
</item></channel></rss>""".encode("latin-1")
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><entry><title>Café &amp; tea</title>
<content type="html">one&lt;br&gt;two</content></entry></feed>"""
ENTRY = {"title": ["Café & tea"], "summary": ["one two"]}


@pytest.fixture
def server(monkeypatch):
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response({"/gone": 404, "/moved": 301}.get(self.path, 200))
            self.send_header("Location", "/feed")
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(
                    {"/feed": RSS, "/big": RSS * 99}.get(self.path, b"<html>Hi</html>")
                )
                while self.path == "/drip" and not finished.wait(0.02):
                    self.wfile.write(b" ")

        def log_message(self, *args):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{running.server_port}"
        finished.set()
        running.shutdown()


@pytest.mark.parametrize("content", [RSS, ATOM], ids=["rss", "atom"])
def test_a_saved_feed(load, content):
    assert load(content, "feed", labelled=False).columns == ENTRY
    got = load(content, "feed", types={"text": ColumnType("text")}, closed=True)
    assert got.columns == {"text": ["Café & tea\none two"]}


@pytest.mark.parametrize("path", ["/feed", "/moved"])
def test_a_feed_over_http(server, collect, path):
    assert collect(read(server + path), labelled=False).columns == ENTRY


@pytest.mark.parametrize(
    ("path", "message"),
    [("/gone", "HTTP error 404"), ("/page", "not an RSS or Atom feed"), ("/big", "limit on feeds")],
)
def test_a_bad_answer(server, collect, monkeypatch, path, message):
    monkeypatch.setattr(limits, "MAX_FEED_BYTES", 1000)
    with pytest.raises(BayesicError, match=message):
        collect(read(server + path))


def test_an_answer_that_never_ends(server, collect, monkeypatch):
    monkeypatch.setattr(limits, "FEED_SECONDS", 0.2)
    with pytest.raises(BayesicError, match="no full answer"):
        collect(read(server + "/drip"))


@pytest.mark.parametrize(
    ("content", "is_cut"),
    [
        (RSS[:-10], True),
        (RSS.replace(b"</channel></rss>", b"<item><title>Mo"), True),
        (ATOM[:-7], True),
        (RSS.replace(b"&amp;", b"&") + b"\n<!-- cached --> junk", False),
        (ATOM.replace("&amp;", "&").encode("utf-16"), False),
    ],
)
def test_a_cut_feed_gets_a_note_and_a_sloppy_one_does_not(load, caplog, content, is_cut):
    assert load(content, "feed", labelled=False).columns["summary"][0] == "one two"
    assert ("cut short" in caplog.text) == is_cut
