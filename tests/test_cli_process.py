"""The command as a whole process: imports, pipes, signals and other processes."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE

import pytest

import bayesic
from bayesic.cli.app import run
from bayesic.model import file

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

DATA = Path(__file__).parents[1] / "examples/data"
POSTS = DATA / "posts.csv"
COMMAND = [sys.executable, "-m", "bayesic"]


def start(*arguments, **how):
    streams = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE}
    return subprocess.Popen([*COMMAND, *arguments], **streams | how)


def n_rows(path):
    return file.load(path).statistics.n_rows


def imported(*arguments):
    process = start(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    listing = process.communicate()[1].decode()
    assert process.returncode == 0, listing[-500:]
    return set(re.findall(r"(?m)^import time:.*\| +(\w+)", listing))


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "m.bayes"
    assert run(["train", str(POSTS), "-o", str(path)]) == 0
    return path


def test_help_imports_nothing_heavy():
    modules = imported("--help")
    assert "typer" in modules
    assert not modules & {"numpy", "numba", "pyarrow"}


def test_train_and_predict_import_neither_scikit_learn_nor_pandas(tmp_path):
    data, model = tmp_path / "d.csv", tmp_path / "m"
    lines = (f"note {i} of kind {i % 3},{i % 17 / 4},c{i % 5},{i % 3}\n" for i in range(300))
    data.write_text("text,x,colour,label\n" + "".join(lines))
    for arguments in (
        ("train", data, "-o", model),
        ("predict", model, data, "--keep", "colour"),
        ("predict", model, "--text", "kind 1", "--format", "table"),
    ):
        modules = imported(*arguments)
        assert "numba" in modules
        assert not modules & {"sklearn", "pandas"}


def test_an_install_works_with_nowhere_to_cache(tmp_path):
    # Files stand where the caches would go, since permissions do not stop root.
    package = tmp_path / "bayesic"
    shutil.copytree(bayesic.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull)
    env = os.environ | nowhere | {"PYTHONPATH": str(tmp_path)}
    said = start("train", POSTS, "--textbook", "-o", tmp_path / "m", env=env).communicate()[1]
    assert said.count(b"Compiling") == 1
    assert n_rows(tmp_path / "m") == 6


def test_pipes_carry_utf8_in_any_locale(tmp_path):
    model, melons = tmp_path / "m", DATA / "watermelon.csv"
    run(["train", str(melons), "-o", str(model)])
    env = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii", "TMPDIR": str(tmp_path)}
    process = start("predict", model, "--format", "table", stdin=PIPE, env=env)
    lines = process.communicate(melons.read_bytes())[0].decode().splitlines()
    assert (lines[0].split(), len(lines)) == (["prediction", "p_否", "p_是"], 18)
    assert not list(tmp_path.glob("bayesic-*"))


def test_a_closed_pipe_ends_quietly(model, tmp_path):
    data = tmp_path / "many.csv"
    data.write_text("text\n" + "stupid dog\n" * 50_000)
    with start("predict", model, data) as process:
        assert process.stdout.readline().startswith(b"prediction")
        process.stdout.close()
        said = process.stderr.read().splitlines()
    assert [line for line in said if not line.startswith(b"Compiling")] == []
    assert process.returncode == 141


def test_eight_commands_at_once_lose_no_update(model):
    model.unlink()
    processes = [start("learn", model, POSTS) for _ in range(8)]
    for process in processes:
        said = process.communicate()[1]
        assert process.returncode == 0, said
    assert n_rows(model) == 8 * 6


def test_a_killed_command_leaves_a_whole_model_and_no_lock(model):
    moments = random.Random(0)
    for number in (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM):
        before = n_rows(model)
        with start("learn", model, POSTS) as process:
            process.stderr.readline()  # the note on the label, which is written under the lock
            time.sleep(moments.uniform(0, 0.05))
            process.send_signal(number)
            process.communicate()
        assert n_rows(model) in (before, before + 6)
    assert run(["learn", str(model), str(POSTS)]) == 0


def test_a_full_disk_leaves_the_old_model(model):
    import resource

    before = model.read_bytes()
    room = len(before) // 2
    process = start(
        *("learn", model, POSTS),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    said = process.communicate()[1].decode()
    assert (process.returncode, said.splitlines()[-1]) == (1, f"bayesic: {model}: File too large.")
    assert model.read_bytes() == before
    assert not list(model.parent.glob("*tmp"))
