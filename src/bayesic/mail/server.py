"""A spamd server: one loop for the sockets, one thread that scores and one that learns."""

import asyncio
import contextlib
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bayesic.mail import protocol
from bayesic.mail.protocol import Refusal, Request
from bayesic.mail.store import Lesson, Store
from bayesic.mail.teaching import Outcome
from bayesic.mail.verdicts import UNSURE, Cutoffs, Verdict
from bayesic.messages import log
from bayesic.sources.mail.columns import parse

_MOST_CLIENTS, _MOST_HEADERS, _LINE_BYTES = 512, 64, 8192
# Only so many larger messages are in memory at once.
_LARGE_BYTES, _MOST_LARGE = 512 << 10, 4


@dataclass(frozen=True)
class Policy:
    cutoffs: Cutoffs
    learning: bool
    max_bytes: int
    timeout: float


class Server:
    def __init__(self, store: Store, policy: Policy) -> None:
        self.store, self.policy = store, policy
        self._scorer, self._teacher = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._clients: set[asyncio.Task[None] | None] = set()
        self._large = asyncio.Semaphore(_MOST_LARGE)
        self._lessons: asyncio.Queue[tuple[Lesson, asyncio.Future[Outcome | None]]]
        self._lessons = asyncio.Queue()

    async def serve(self, listener: socket.socket) -> None:
        """Answer clients until SIGTERM or SIGINT, then give those that are left time to finish."""
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        self._judge(b"Subject: The first message loads the kernels\n\n")
        writing = asyncio.create_task(self._write_lessons())
        server = await asyncio.start_server(
            self._client, sock=listener, limit=_LINE_BYTES, backlog=_MOST_CLIENTS
        )
        address = listener.getsockname()
        log.info("Listening on %s", address if isinstance(address, str) else "%s:%d" % address[:2])  # noqa: UP031
        await stop.wait()
        server.close()
        if busy := [client for client in self._clients if client]:
            await asyncio.wait(busy, timeout=5)
        writing.cancel()

    async def _client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients.add(asyncio.current_task())
        writer.transport.set_write_buffer_limits(0)
        try:
            if len(self._clients) > _MOST_CLIENTS:
                writer.write(Refusal(protocol.EX_TEMPFAIL, "Too many clients").reply)
                return
            async with contextlib.AsyncExitStack() as held:
                try:
                    reply = await self._answer(reader, held)
                except Refusal as refusal:
                    reply = refusal.reply
                async with asyncio.timeout(self.policy.timeout):
                    writer.write(reply)
                    await writer.drain()
            writer.write_eof()
            # Closing with bytes unread would reset the connection, and the reply with it.
            async with asyncio.timeout(min(self.policy.timeout, 2)):
                while await reader.read(1 << 16):
                    pass
        except (OSError, asyncio.CancelledError):  # the client left or stalled, or we are stopping
            pass
        finally:
            writer.transport.abort()
            self._clients.discard(asyncio.current_task())

    async def _answer(self, reader: asyncio.StreamReader, held: contextlib.AsyncExitStack) -> bytes:
        try:
            async with asyncio.timeout(self.policy.timeout):
                request = await _read_head(reader)
                if request.command in ("PING", "SKIP"):
                    return protocol.PONG if request.command == "PING" else b""
                length = request.length(self.policy.max_bytes)
                if length is None or length > _LARGE_BYTES or "compress" in request.headers:
                    await held.enter_async_context(self._large)
                body = await _read_body(reader, length, self.policy.max_bytes)
        except TimeoutError:
            raise Refusal(protocol.EX_TEMPFAIL, "Timed out waiting for the request") from None
        raw = request.message(body, self.policy.max_bytes)
        if request.command == "TELL":
            return await self._tell(request, raw)
        verdict = await asyncio.wrap_future(self._scorer.submit(self._judge, raw))
        return request.reply(raw, verdict)

    def _judge(self, raw: bytes) -> Verdict:
        try:
            return self.store.judge(parse(raw), self.policy.cutoffs)
        except Exception as error:
            log.warning("A message could not be scored, so it is unsure: %r", error)
            return UNSURE

    async def _tell(self, request: Request, raw: bytes) -> bytes:
        if not self.policy.learning:
            raise Refusal(protocol.EX_UNAVAILABLE, "Learning is off; see --allow-learning")
        if (label := request.lesson()) is None:
            return protocol.told(label, changed=False)
        if not raw.strip():
            raise Refusal(protocol.EX_DATAERR, "The message is empty")
        message = await asyncio.wrap_future(self._scorer.submit(parse, raw))
        saved: asyncio.Future[Outcome | None] = asyncio.Future()
        self._lessons.put_nowait(((message, label), saved))
        if (outcome := await saved) is None:
            raise Refusal(protocol.EX_TEMPFAIL, "The model could not be changed")
        return protocol.told(label, outcome.is_change)

    async def _write_lessons(self) -> None:
        """All lessons that arrive during one save go into the next."""
        while True:
            group = [await self._lessons.get()]
            group += (self._lessons.get_nowait() for _ in range(self._lessons.qsize()))
            lessons, waiting = zip(*group, strict=True)
            outcomes: list[Outcome] | list[None] = [None] * len(group)
            try:
                outcomes = await asyncio.wrap_future(
                    self._teacher.submit(self.store.teach, lessons)
                )
            except Exception as error:
                log.warning("%d lesson(s) could not be saved: %s", len(group), error)
            for saved, outcome in zip(waiting, outcomes, strict=True):
                if not saved.done():
                    saved.set_result(outcome)


async def _read_head(reader: asyncio.StreamReader) -> Request:
    try:
        request = Request.starting(await reader.readline())
        if request.command == "SKIP" or (request.command == "PING" and request.version < (1, 5)):
            return request
        for _ in range(_MOST_HEADERS):
            if not (line := (await reader.readline()).strip()):
                return request
            request.add_header(line)
    except ValueError:  # a line is over the reader's limit
        pass
    raise Refusal(protocol.EX_PROTOCOL, "Headers are too long")


async def _read_body(reader: asyncio.StreamReader, length: int | None, most: int) -> bytes:
    try:
        body = await reader.readexactly(most + 1 if length is None else length)
    except asyncio.IncompleteReadError as short:
        if length is not None:
            raise Refusal(protocol.EX_PROTOCOL, "Content-length mismatch") from None
        body = short.partial
    protocol.check_size(len(body), most)
    return body
