"""`bayesic mail`: a spam filter for the delivery path."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayesic.cli import console, output
from bayesic.cli.options import FormatOption, check_output
from bayesic.display import counted
from bayesic.mail.marking import marked
from bayesic.mail.verdicts import HAM_CUTOFF, SPAM_CUTOFF, UNSURE, Cutoffs, Verdict
from bayesic.messages import BayesicError, log

if TYPE_CHECKING:
    from bayesic.sources.mail.source import Post

app = typer.Typer(
    no_args_is_help=False,
    help="""Filter spam.

    \b
    Examples:
      bayesic mail learn --model mail.bayes --spam Junk.mbox --ham ~/Maildir
      bayesic mail check --model mail.bayes new/
    """,
)

EX_TEMPFAIL = 75
_MOST_NAMED = 10
_MAIL = "a message, a folder of them, a Maildir or an mbox. - is standard input."


def _paths(name: str, kind: str) -> Any:
    return typer.Option(name, metavar="PATH", help=f"{kind}: {_MAIL} Repeatable.")


ModelFile = Annotated[
    Path, typer.Option("--model", "-m", metavar="MODEL", help="The model file.", readable=False)
]
Mail = Annotated[list[str] | None, typer.Argument(metavar="PATH", help=f"Mail: {_MAIL}")]
SpamCutoff = Annotated[float, typer.Option(metavar="P", help="Spam from this p_spam up.")]
HamCutoff = Annotated[float, typer.Option(metavar="P", help="Ham below this p_spam.")]


@app.command()
def learn(
    model_path: ModelFile,
    spam: Annotated[list[str] | None, _paths("--spam", "Spam")] = None,
    ham: Annotated[list[str] | None, _paths("--ham", "Good mail")] = None,
) -> None:
    """Teach a model, which is made if need be.

    A message counts once however often it is taught. Teaching it as the other class moves it.

    \b
    Example:
      bayesic mail learn --model mail.bayes --spam Junk.mbox --ham ~/Maildir
    """
    ham, spam = ham or [], spam or []
    if not ham and not spam:
        raise typer.BadParameter("give --spam PATH or --ham PATH.")
    # Ham comes first, so that a message given as both stays good mail.
    _teach(model_path, [*ham, *spam], ["ham"] * len(ham) + ["spam"] * len(spam))


@app.command()
def forget(
    model_path: ModelFile,
    mail: Mail = None,
    spam: Annotated[list[str] | None, typer.Option(hidden=True)] = None,
    ham: Annotated[list[str] | None, typer.Option(hidden=True)] = None,
) -> None:
    """Take messages back out of a model, whichever class they were taught as.

    \b
    Example:
      bayesic mail forget --model mail.bayes mistake.eml
    """
    _teach(model_path, _or_pipe([*(mail or ()), *(ham or ()), *(spam or ())]), [])


def _teach(model_path: Path, paths: list[str], labels: list[str]) -> None:
    """With no labels, the messages are forgotten."""
    check_output(model_path, paths)
    # A slow pipe is read before the lock is taken, so that it keeps no other writer waiting.
    posts = _posts(paths, labels)

    from bayesic.mail.judging import class_sizes, shortfall
    from bayesic.mail.teaching import Outcome, new_model, teach
    from bayesic.model import file

    with file.lock(model_path):
        model = new_model() if labels and not model_path.exists() else file.load(model_path)
        outcomes = teach(model, _with_progress(posts, "Reading mail"))
        if any(outcome.is_change for _, outcome in outcomes):
            file.save(model, model_path, locked=True)
    for odd, what in (
        (Outcome.UNKNOWN, "was never learned, so there is nothing to forget"),
        (Outcome.CONFLICT, "was given as ham too, and stays ham"),
    ):
        for path in [path for path, outcome in outcomes if outcome is odd][:_MOST_NAMED]:
            log.warning("%s %s.", path, what)
    totals = Counter(outcome for _, outcome in outcomes)
    done = ", ".join(
        f"{totals[outcome]:,} {outcome.value}" for outcome in Outcome if totals[outcome]
    )
    sizes = class_sizes(model)
    state = shortfall(model) or f"The model holds {sizes['ham']:,} ham and {sizes['spam']:,} spam."
    log.info("Read %s%s. %s", counted(len(outcomes), "message"), done and f": {done}", state)


@app.command()
def check(
    model_path: ModelFile,
    mail: Mail = None,
    spam_cutoff: SpamCutoff = SPAM_CUTOFF,
    ham_cutoff: HamCutoff = HAM_CUTOFF,
    format: FormatOption = None,
) -> None:
    """Give each message's verdict (spam, ham or unsure) and its probability of being spam.

    \b
    Example:
      bayesic mail check --model mail.bayes ~/Maildir > verdicts.csv
    """
    cutoffs, posts = Cutoffs(spam_cutoff, ham_cutoff), _posts(_or_pipe(mail))

    from bayesic.mail.judging import judge, shortfall
    from bayesic.model import file

    model = file.load(model_path)
    if note := shortfall(model):
        log.warning("%s", note)

    def batches() -> Iterator[list[Any]]:
        for post in _with_progress(posts, "Checking", shown=not sys.stdout.isatty()):
            names, shares, _ = zip(*judge(model, post.messages, cutoffs), strict=True)
            yield [post.paths, names, shares]

    output.write_columns(["path", "verdict", "p_spam"], batches(), format)


@app.command("filter")
def filter_(
    model_path: ModelFile,
    spam_cutoff: SpamCutoff = SPAM_CUTOFF,
    ham_cutoff: HamCutoff = HAM_CUTOFF,
    defer: Annotated[
        bool, typer.Option("--defer", help="Exit 75 (try again later) if scoring fails.")
    ] = False,
) -> None:
    """Copy a message from standard input, with X-Spam-Flag and X-Spam-Status headers.

    If scoring fails, the message comes out marked unsure. If it cannot be read or written,
    the exit status is 75.

    \b
    Example:
      bayesic mail filter --model mail.bayes < message.eml
    """
    try:
        if sys.__stdin__ is None or sys.__stdout__ is None:
            raise BayesicError("standard input or output is closed.")
        raw = sys.stdin.buffer.read()
        verdict = _verdict(raw, model_path, spam_cutoff, ham_cutoff)
        rest = memoryview(marked(raw, verdict or UNSURE))
        while rest:  # an unbuffered stream may take only a part
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except Exception as error:
        console.say(f"bayesic: The message could not be read or written: {_cause(error)}")
        # The message must not be tried again when the stream is flushed or closed.
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
        raise typer.Exit(EX_TEMPFAIL) from None
    if verdict is None and defer:
        raise typer.Exit(EX_TEMPFAIL)


def _verdict(raw: bytes, model_path: Path, spam_cutoff: float, ham_cutoff: float) -> Verdict | None:
    try:
        from bayesic.mail.judging import judge
        from bayesic.model import file
        from bayesic.sources.mail.columns import parse

        return judge(file.load(model_path), [parse(raw)], Cutoffs(spam_cutoff, ham_cutoff))[0]
    except Exception as error:
        console.say(f"bayesic: The message could not be scored, so it is unsure: {_cause(error)}")
        return None


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, BayesicError | OSError) else repr(error)


@app.command()
def serve(
    model_path: ModelFile,
    socket: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Listen on a Unix socket.", readable=False)
    ] = None,
    socket_mode: Annotated[
        str, typer.Option(metavar="OCTAL", help="Who may use the Unix socket.")
    ] = "600",
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Without --socket.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0: any free one.")
    ] = 783,
    allow_learning: Annotated[
        bool, typer.Option("--allow-learning", help="Let every client teach, as with spamc -L.")
    ] = False,
    max_size: Annotated[
        int, typer.Option(metavar="BYTES", min=1, help="Refuse larger messages.")
    ] = 64 << 20,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.01, help="For a client to send its request.")
    ] = 30,
    spam_cutoff: SpamCutoff = SPAM_CUTOFF,
    ham_cutoff: HamCutoff = HAM_CUTOFF,
) -> None:
    """Answer spamc and mail servers, in SpamAssassin's spamd protocol.

    \b
    Example:
      bayesic mail serve --model mail.bayes --socket mail.sock &
      spamc -U mail.sock < message.eml
    """
    if not 0 < len(socket_mode) <= 4 or socket_mode.strip("01234567"):
        raise typer.BadParameter("give a mode such as 660.", param_hint="--socket-mode")
    if not host:  # which would mean every interface
        raise typer.BadParameter("give an address such as 127.0.0.1.", param_hint="--host")

    import gc

    from bayesic.mail import listening
    from bayesic.mail.judging import shortfall
    from bayesic.mail.server import Policy, Server
    from bayesic.mail.store import Store

    policy = Policy(Cutoffs(spam_cutoff, ham_cutoff), allow_learning, max_size, timeout)
    if allow_learning:
        check_output(model_path)
    store = Store(model_path, create=allow_learning)
    if note := shortfall(store.model):
        log.warning("%s", note)
    # Unlike the other commands, this one runs long enough to make garbage.
    gc.freeze()
    gc.set_threshold(2000)
    mode = int(socket_mode, 8)
    with listening.on_path(socket, mode) if socket else listening.on_port(host, port) as listener:
        Server(store, policy, listener).serve()


def _or_pipe(paths: list[str] | None) -> list[str]:
    if not paths and (sys.stdin is None or sys.stdin.isatty()):
        raise typer.BadParameter("give a PATH, or pipe mail in.")
    return paths or ["-"]


def _posts(paths: list[str], labels: Sequence[str] = ()) -> Iterator["Post"]:
    """Parsing starts at once, and goes on while the model and its libraries are loaded."""
    from bayesic.sources.ahead import put_back
    from bayesic.sources.inputs import Input
    from bayesic.sources.mail.source import MailSource

    posts = MailSource([Input(path) for path in paths]).posts(labels)
    return put_back(first, posts) if (first := next(posts, None)) else posts


def _with_progress(posts: Iterator["Post"], doing: str, shown: bool = True) -> Iterator["Post"]:
    with console.progress(doing, shown) as progress:
        for post in posts:
            yield post
            progress(post.done)
