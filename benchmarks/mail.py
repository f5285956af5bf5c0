"""The spam filter on the SpamAssassin corpus, beside bogofilter. Needs bogofilter and spamc."""

import contextlib
import hashlib
import re
import shutil
import statistics
import subprocess
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from sklearn.metrics import roc_auc_score

from bayesic.mail.judging import class_sizes, judge
from bayesic.mail.marking import marked
from bayesic.mail.teaching import new_model, teach
from bayesic.mail.verdicts import Cutoffs
from bayesic.model import file
from bayesic.sources.mail.columns import COLUMNS, parse
from bayesic.sources.mail.source import Post
from benchmarks.harness import COMMAND

MAIL = [*COMMAND, "mail"]
# By default bogofilter caches 4 MB of its database, and may keep a log of transactions.
BOGOFILTER = ["bogofilter", "-C", "--db-transaction=no", "-k", "256"]
OUR_HEADERS = re.compile(rb"(?m)^X-Spam-Flag: \w+\r?\nX-Spam-Status: .*p_spam=.*\n")


class Mail(NamedTuple):
    raw: bytes
    label: str
    digest: int

    @property
    def fold(self):
        return self.digest % 4


def run(bench):
    corpus = load(bench.data / "mail" / "spamassassin.tar.xz")
    for part in (accuracy, singly, unchanged, speed, commands, latency, clients):
        if bench.only in f"mail {part.__name__}":
            part(bench, corpus)


def load(archive):
    """In the order of their hashes, which mixes the classes."""
    with tarfile.open(archive) as tar:
        found = [(tar.extractfile(m).read(), m.name.split("/")[-2]) for m in tar if m.isfile()]
    corpus = [Mail(raw, label, int(hashlib.sha1(raw).hexdigest(), 16)) for raw, label in found]
    return sorted(corpus, key=lambda mail: mail.digest)


def taught(batches, read=parse):
    model = new_model()
    for batch in batches:
        messages = [read(mail.raw) for mail in batch]
        teach(model, [Post(messages, [""] * len(batch), [mail.label for mail in batch])])
    return model


def over_folds(bench, name, corpus, batches, read=parse):
    verdicts, is_spam = [], []
    for fold in range(4):
        model = taught(batches([mail for mail in corpus if mail.fold != fold]), read)
        test = [mail for mail in corpus if mail.fold == fold]
        verdicts += judge(model, [read(mail.raw) for mail in test], Cutoffs())
        is_spam += [mail.label == "spam" for mail in test]
    names, p_spam, _ = map(np.array, zip(*verdicts, strict=True))
    is_spam = np.array(is_spam)
    bench.report(
        f"{name}: 1 - AUC {1 - roc_auc_score(is_spam, p_spam):.4%}, "
        f"{(names[~is_spam] == 'spam').sum()} ham called spam, "
        f"{(names[is_spam] != 'spam').sum()} spam uncaught, {(names == 'unsure').sum()} unsure"
    )


def accuracy(bench, corpus):
    def by_class(rows):
        return [[mail for mail in rows if mail.label == label] for label in ("spam", "ham")]

    def unrouted(raw):
        message = parse(raw)
        cells = dict(zip(COLUMNS, message.columns, strict=True)) | {"routing": b""}
        return message._replace(columns=tuple(cells.values()))

    over_folds(bench, "Taught at once", corpus, lambda rows: [rows])
    over_folds(bench, "Spam, then ham", corpus, by_class)
    over_folds(bench, "Without routing", corpus, lambda rows: [rows], unrouted)


def singly(bench, corpus):
    over_folds(bench, "One at a time", corpus, lambda rows: ([mail] for mail in rows))


def unchanged(bench, corpus):
    model, messages = taught([corpus[:1000]]), [parse(mail.raw) for mail in corpus]
    same = known = 0
    for mail, message in zip(corpus, messages, strict=True):
        out = marked(mail.raw, judge(model, [message], Cutoffs())[0])
        same += OUR_HEADERS.subn(b"", out) == (mail.raw, 1)
        known += parse(out) == message
    bench.report(
        f"Of {len(corpus):,} filtered messages, {same:,} have no other byte changed "
        f"and {known:,} are still the same message"
    )


def distinct(corpus, n):
    """Copies with a word of their own, so that none is skipped as known."""
    for i in range(n):
        mail = corpus[i % len(corpus)]
        yield mail._replace(raw=mail.raw + b"\ncopy%d\n" % i)


def as_folders(folder, mails):
    for label in ("ham", "spam"):
        (folder / label).mkdir(parents=True)
    for i, mail in enumerate(mails):
        (folder / mail.label / f"{i:06}").write_bytes(mail.raw)
    return folder / "ham", folder / "spam"


def learners(folder, ham, spam, bogofilter=BOGOFILTER):
    """Both start from nothing. bogofilter's bulk mode writes its database once for each class."""

    def ours():
        (folder / "model").unlink(missing_ok=True)
        call([*MAIL, "learn", "--model", folder / "model", "--ham", ham, "--spam", spam])

    def theirs():
        shutil.rmtree(folder / "words", ignore_errors=True)
        for flag, path in (("-n", ham), ("-s", spam)):
            call([*bogofilter, "-d", folder / "words", flag, "-B", path])

    return ours, theirs


def with_models(folder, mails):
    """The mails in folders, and what both have learned from them."""
    for learn in learners(folder, *as_folders(folder, mails)):
        learn()
    return folder


def call(args, stdin=b"", allowed=(0,)):
    done = subprocess.run(args, input=stdin, capture_output=True)
    if done.returncode not in allowed:
        raise RuntimeError(f"{args[0]} exited {done.returncode}: {done.stderr[-300:]}")
    return done.stdout


def speed(bench, corpus):
    n, folder = bench.size(60_000), bench.scratch / "speed"
    ham, spam = as_folders(folder, distinct(corpus, n))
    ours, theirs = learners(folder, ham, spam)
    bench.compare(f"mail speed: learn {n:,}", ours, "bogofilter", theirs, 2, seconds=6)
    as_installed = learners(folder, ham, spam, BOGOFILTER[:2])[1]
    bench.compare(
        f"mail speed: learn {n:,}", ours, "bogofilter as installed", as_installed, 2, seconds=6
    )
    side_by_side(bench, f"mail speed: check {n:,}", folder, ["check", ham, spam], "-TB", 2)
    n_ham = len(list(ham.iterdir()))
    side_by_side(bench, f"mail speed: forget {n_ham:,}", folder, ["forget", ham], "-NB")


def commands(bench, corpus):
    """Small jobs on a model of 5,000 messages. Each pays for Python's start-up."""
    folder = with_models(bench.scratch / "commands", corpus[:5000])
    new = as_folders(folder / "new", (mail._replace(label="ham") for mail in corpus[-1000:]))[0]
    known = as_folders(folder / "known", [m for m in corpus if m.label == "ham"][:1000])[0]
    for n, new_mail, known_mail in (
        (1, min(new.iterdir()), min(known.iterdir())),
        (1000, new, known),
    ):
        for ours, flags in (
            (["learn", "--ham", new_mail], "-nB"),
            (["check", new_mail], "-TB"),
            (["forget", known_mail], "-NB"),
        ):
            side_by_side(bench, f"mail commands: {ours[0]} {n:,}", folder, ours, flags)
    side_by_side(bench, "mail commands: filter 1", folder, ["filter"], "-p", stdin=corpus[-1].raw)


def side_by_side(bench, job, folder, args, flags, target=1, stdin=b""):
    """Our command, and bogofilter with `flags` on the same paths. Lessons go into a fresh copy."""
    teaches, paths = args[0] in ("learn", "forget"), [a for a in args if isinstance(a, Path)]

    def fresh(name, copy):
        return copy(folder / name, folder / f"{name}.copy") if teaches else folder / name

    def ours():
        call([*MAIL, *args, "--model", fresh("model", shutil.copy)], stdin)

    def theirs():
        words = fresh("words", partial(shutil.copytree, dirs_exist_ok=True))
        # A large cache takes time to set up. The exit status is the last message's verdict.
        bogofilter = BOGOFILTER if any(path.is_dir() for path in paths) else BOGOFILTER[:3]
        call([*bogofilter, "-d", words, flags, *paths], stdin, allowed=(0, 1, 2))

    bench.compare(job, ours, "bogofilter", theirs, target)


@contextlib.contextmanager
def serving(model, *options):
    socket = model.with_name("socket")
    args = [*MAIL, "serve", "--model", model, "--socket", socket, *options]
    with subprocess.Popen(args, stderr=subprocess.PIPE) as server:
        try:
            assert any(b"Listening" in line for line in server.stderr)
            yield psutil.Process(server.pid), ["spamc", "-x", "-U", socket]
        finally:
            server.terminate()


def latency(bench, corpus):
    folder = with_models(bench.scratch / "latency", (mail for mail in corpus if mail.fold))
    ours, theirs = [], []
    with serving(folder / "model") as (_, spamc):
        # One message needs no large cache, which takes time to set up.
        bogofilter = ["bogofilter", "-C", "-d", folder / "words", "-p", "-e"]
        for mail in [mail for mail in corpus if not mail.fold][: bench.size(500)]:
            for args, times in ((spamc, ours), (bogofilter, theirs)):
                start = time.perf_counter()
                call(args, mail.raw)
                times.append(1e3 * (time.perf_counter() - start))
    for name, times in (("spamc", ours), ("bogofilter", theirs)):
        middle, mean = statistics.median(times), statistics.mean(times)
        bench.report(f"One message through {name}: median {middle:.1f} ms, mean {mean:.1f} ms")


def clients(bench, corpus):
    """Every tenth request teaches a new message."""
    path, first = bench.scratch / "shared.bayes", corpus[:3000]
    file.save(taught([first]), path)
    mails = list(distinct(corpus[3000:], bench.size(5000)))
    memory, start = [], time.perf_counter()
    with serving(path, "--allow-learning") as (server, spamc), ThreadPoolExecutor(16) as pool:

        def ask(i):
            if i % (len(mails) // 10 + 1) == 0:
                memory.append(server.memory_info().rss >> 20)
            if i % 10 == 0:
                return b"successfully" in call([*spamc, "-L", mails[i].label], mails[i].raw)
            return OUR_HEADERS.subn(b"", call(spamc, mails[i].raw)) == (mails[i].raw, 1)

        right = sum(pool.map(ask, range(len(mails))))
        saved = sum(class_sizes(file.load(path)).values()) - len(first)
    bench.report(
        f"16 clients: {right:,} of {len(mails):,} replies right in "
        f"{time.perf_counter() - start:.0f} s; {saved:,} of {len(mails[::10]):,} lessons saved; "
        f"the server's memory in MB: {memory}"
    )
