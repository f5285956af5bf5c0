import fcntl
import os
import struct

import numpy as np
import pytest
from generated import FAMILIES, counted, table

import bayesic
from bayesic import BayesicError, NaiveBayes
from bayesic.model import file

X, Y = table(0, 90)


@pytest.fixture
def saved(tmp_path):
    NaiveBayes().fit(["a b", "c"], [0, 1]).save(tmp_path / "m.bayes")
    return tmp_path / "m.bayes"


@pytest.mark.parametrize(("kind", "column"), FAMILIES)
def test_a_loaded_model_predicts_and_learns_like_the_original(kind, column, tmp_path):
    more, labels = table(1, 90)
    model = NaiveBayes(columns={column: kind}).fit(X, Y).partial_fit(more[:3], labels[:3])
    bayesic.save(model, tmp_path / "m")
    loaded = bayesic.load(tmp_path / "m")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_allclose(loaded.predict_proba(X), model.predict_proba(X), atol=1e-12)
    for each in (model, loaded):
        each.partial_fit(more[3:], labels[3:])
    assert counted(loaded) == counted(model)
    np.testing.assert_allclose(loaded.predict_proba(X), model.predict_proba(X), atol=1e-9)


def test_any_changed_byte_or_cut_is_refused(saved):
    whole = saved.read_bytes()
    for at in range(0, len(whole), 7):
        for broken in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            saved.write_bytes(broken)
            with pytest.raises(BayesicError, match=r"damaged|not a bayesic model|newer"):
                bayesic.load(saved)


def test_foreign_and_newer_files(saved):
    whole = saved.read_bytes()
    saved.write_bytes(whole[:8] + struct.pack("<I", 2) + whole[12:])
    with pytest.raises(BayesicError, match=r"version 2.*Upgrade"):
        bayesic.load(saved)
    saved.write_text("text,label\nhello,1\n")
    with pytest.raises(BayesicError, match="not a bayesic model"):
        bayesic.load(saved)


def test_an_interrupted_save_leaves_the_old_file(saved, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        NaiveBayes().fit(X, Y).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_keeps_permissions_and_links(saved):
    saved.chmod(0o640)
    link = saved.with_name("link")
    link.symlink_to(saved)
    NaiveBayes().fit(X, Y).save(link)
    assert link.is_symlink()
    assert saved.stat().st_mode & 0o777 == 0o640
    assert len(bayesic.load(saved).classes_) == 3


def test_a_writer_who_may_not_keep_the_owner_keeps_the_group(saved, monkeypatch):
    def chown(path, owner, group):
        if owner != -1:
            raise PermissionError
        groups.append(group)

    groups = []
    monkeypatch.setattr(os, "chown", chown)
    bayesic.load(saved).save(saved)
    assert groups == [saved.stat().st_gid]


def test_a_lock_is_open_to_all_whatever_the_umask(saved):
    umask = os.umask(0o077)
    try:
        with file.lock(saved):
            assert saved.with_name(".m.bayes.lock").stat().st_mode & 0o777 == 0o666
    finally:
        os.umask(umask)


def test_a_leftover_lock_that_can_only_be_read_still_locks(saved, monkeypatch):
    def read_only(path, flags, *args, **options):  # a mode would not stop root
        if os.fspath(path) == str(leftover) and flags & (os.O_RDWR | os.O_WRONLY):
            raise PermissionError(13, "Permission denied")
        return real_open(path, flags, *args, **options)

    leftover, real_open = saved.with_name(".m.bayes.lock"), os.open
    leftover.touch()
    monkeypatch.setattr(os, "open", read_only)
    with leftover.open() as other:
        with file.lock(saved), pytest.raises(BlockingIOError):
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
