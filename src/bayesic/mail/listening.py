"""Open the server's socket."""

import contextlib
import os
import socket
from collections.abc import Iterator
from pathlib import Path

from bayesic.messages import BayesicError


@contextlib.contextmanager
def on_path(path: Path, mode: int) -> Iterator[socket.socket]:
    """A Unix socket. One that a killed server left behind is replaced."""
    with socket.socket(socket.AF_UNIX) as listener:
        if path.is_socket():
            with socket.socket(socket.AF_UNIX) as probe:
                try:
                    probe.connect(str(path))
                except ConnectionRefusedError:
                    path.unlink()
        umask = os.umask(0o777 & ~mode)
        try:
            listener.bind(str(path))
        except OSError as error:
            raise _refused(str(path), error, "another --socket") from None
        finally:
            os.umask(umask)
        try:
            listener.listen(socket.SOMAXCONN)
            yield listener
        finally:
            path.unlink(missing_ok=True)


def on_port(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        raise _refused(f"{host}:{port}", error, "another --port, or --socket") from None


def _refused(place: str, error: OSError, remedy: str) -> BayesicError:
    reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
    return BayesicError(f"Cannot listen on {place}: {reason}. Give {remedy}.")
