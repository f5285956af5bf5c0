"""A spamd server: a thread for each client, and one that learns.

A client is accepted, read, scored and answered on one thread, which takes half the time of handing
it between an event loop and a worker.
"""

import contextlib
import ctypes
import io
import signal
import socket
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from bayesic.mail import protocol
from bayesic.mail.protocol import Refusal, Request
from bayesic.mail.store import Lesson, Store
from bayesic.mail.teaching import Outcome
from bayesic.mail.verdicts import UNSURE, Cutoffs, Verdict
from bayesic.messages import log
from bayesic.sources.mail.columns import parse

# Further clients wait in the system's queue.
_MOST_CLIENTS = 512
# Only so many larger messages are in memory at once.
_LARGE_BYTES, _MOST_LARGE = 512 << 10, 4
_STOP_SECONDS = 5


@dataclass(frozen=True)
class Policy:
    cutoffs: Cutoffs
    learning: bool
    max_bytes: int
    timeout: float


class _Deadline(io.RawIOBase):
    """One time limit for all reads, so that a client gains nothing by sending a byte at a time."""

    def __init__(self, client: socket.socket, seconds: float) -> None:
        self.client, self.end = client, time.monotonic() + seconds

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (left := self.end - time.monotonic()) <= 0:
            raise TimeoutError
        self.client.settimeout(left)
        return self.client.recv_into(buffer)


class Server:
    def __init__(self, store: Store, policy: Policy, listener: socket.socket) -> None:
        self.store, self.policy, self.listener = store, policy, listener
        self._counts, self._n_threads, self._n_busy = threading.Condition(), 1, 0
        self._stopping = threading.Event()
        self._large = threading.Semaphore(_MOST_LARGE)
        self._lessons: SimpleQueue[tuple[Lesson, Future[Outcome]]] = SimpleQueue()

    def serve(self) -> None:
        """Answer clients until SIGTERM or SIGINT, then give those that are left time to finish."""
        # Otherwise glibc keeps the freed copies of the model, for each thread.
        with contextlib.suppress(AttributeError, TypeError):
            ctypes.CDLL(None).mallopt(-3, 1 << 20)  # M_MMAP_THRESHOLD
            ctypes.CDLL(None).mallopt(-1, 4 << 20)  # M_TRIM_THRESHOLD: but not after each request
        self._judge(b"Subject: The first message loads the kernels and chardet: caf\xe9\n\n")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            for job in (self._accept, self._write_lessons):
                threading.Thread(target=job, daemon=True).start()
            address = self.listener.getsockname()
            place = address if isinstance(address, str) else f"{address[0]}:{address[1]}"
            log.info("Listening on %s", place)
            while True:
                time.sleep(1)  # a signal that reaches another thread is only seen on waking
        self._stopping.set()
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        with self._counts:
            self._counts.wait_for(lambda: not self._n_busy, _STOP_SECONDS)

    def _accept(self) -> None:
        while not self._stopping.is_set():
            try:
                client, _ = self.listener.accept()
            except OSError:  # out of file descriptors, or stopping
                self._stopping.wait(0.1)
                continue
            with self._counts, contextlib.suppress(RuntimeError):  # the system has no more threads
                self._n_busy += 1
                if self._n_busy == self._n_threads < _MOST_CLIENTS:
                    threading.Thread(target=self._accept, daemon=True).start()
                    self._n_threads += 1
            try:
                with client, contextlib.suppress(OSError):  # the client left, or stalled
                    self._talk(client)
            except Exception as error:
                log.warning("A request failed: %r", error)
            with self._counts:
                self._n_busy -= 1
                self._counts.notify()

    def _talk(self, client: socket.socket) -> None:
        with contextlib.ExitStack() as held:
            try:
                reply = self._answer(
                    io.BufferedReader(_Deadline(client, self.policy.timeout)), held
                )
            except Refusal as refusal:
                reply = refusal.reply
            except TimeoutError:
                reply = Refusal(protocol.EX_TEMPFAIL, "Timed out").reply
            client.settimeout(self.policy.timeout)
            client.sendall(reply)
            del reply
        client.shutdown(socket.SHUT_WR)
        # Closing with bytes unread would reset the connection, and the reply with it.
        rest = _Deadline(client, min(self.policy.timeout, 2))
        while rest.read(1 << 14):
            pass

    def _answer(self, stream: io.BufferedReader, held: contextlib.ExitStack) -> bytes:
        request = Request.read(stream)
        if request.command in ("PING", "SKIP"):
            return protocol.PONG if request.command == "PING" else b""
        length = request.length(self.policy.max_bytes)
        if length is None or length > _LARGE_BYTES or "compress" in request.headers:
            if not self._large.acquire(timeout=self.policy.timeout):
                raise TimeoutError
            held.callback(self._large.release)
        raw = request.read_message(stream, self.policy.max_bytes)
        if request.command == "TELL":
            return self._tell(request, raw)
        return request.reply(raw, self._judge(raw))

    def _judge(self, raw: bytes) -> Verdict:
        try:
            return self.store.judge(parse(raw), self.policy.cutoffs)
        except Exception as error:
            log.warning("A message could not be scored, so it is unsure: %r", error)
            return UNSURE

    def _tell(self, request: Request, raw: bytes) -> bytes:
        if not self.policy.learning:
            raise Refusal(protocol.EX_UNAVAILABLE, "Learning is off; see --allow-learning")
        if (label := request.lesson()) is None:
            return protocol.told(label, changed=False)
        if not raw.strip():
            raise Refusal(protocol.EX_DATAERR, "The message is empty")
        saved: Future[Outcome] = Future()
        self._lessons.put(((parse(raw), label), saved))
        return protocol.told(label, saved.result().is_change)

    def _write_lessons(self) -> None:
        """All lessons that arrive during one save go into the next."""
        while True:
            group = [self._lessons.get()]
            group += (self._lessons.get() for _ in range(self._lessons.qsize()))
            lessons, waiting = zip(*group, strict=True)
            try:
                outcomes = self.store.teach(lessons)
            except Exception as error:
                log.warning("%d lesson(s) could not be saved: %s", len(group), error)
                for saved in waiting:
                    saved.set_exception(Refusal(protocol.EX_TEMPFAIL, "Nothing was learned"))
            else:
                for saved, outcome in zip(waiting, outcomes, strict=True):
                    saved.set_result(outcome)
