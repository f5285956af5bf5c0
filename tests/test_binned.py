"""Buckets and bins, in tables that are long, wide or have many classes."""

import numpy as np
import pytest
from generated import counted
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss

import bayesic
from bayesic import BayesicError, NaiveBayes, lanes
from bayesic.families.buckets import Buckets
from bayesic.families.grid import Grid
from bayesic.kernels import kernel


def spread_out(seed, n_rows, n_columns, n_classes):
    """Columns of integers, of ordinary floats and of floats of any size, with missing cells."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns))
    X[:, ::3] = X[:, ::3].round()
    X[:, 1] *= 10.0 ** rng.integers(-90, 90, n_rows)
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, rng.permutation(np.arange(n_rows, dtype=np.int32) % n_classes)


@pytest.mark.parametrize(("width", "most"), [(1, 4096), (1024, 512), (10**6, 64)])
@settings(max_examples=5)
@given(seed=st.integers(0, 999), n_batches=st.integers(1, 9), n_classes=st.sampled_from([2, 40]))
def test_buckets_are_the_finest_that_fit(width, most, seed, n_batches, n_classes):
    X, y = spread_out(seed, 6000, 4, n_classes)
    buckets = Buckets(4, n_classes, width)
    for rows in np.array_split(np.arange(len(y)), n_batches):
        buckets.add(X[rows], 0, y[rows], np.ones(len(rows)))
    found = buckets.state()
    for j, cells in enumerate(
        np.split(np.arange(len(found["counts"])), found["sizes"].cumsum()[:-1])
    ):
        present = ~np.isnan(X[:, j])
        bits = (X[present, j] + 0.0).view(np.uint64)
        shift = next(s for s in range(53) if len(set(bits >> s)) <= (most if s < 50 else 4096))
        assert found["shifts"][j] == shift
        cells = cells[~np.isnan(found["values"][cells])]
        keys = found["values"][cells].view(np.uint64).tolist()
        ours = np.repeat(
            np.c_[np.array(keys, object), found["classes"][cells]],
            found["counts"][cells].astype(int),
            0,
        )
        wanted = zip((bits >> shift << shift).tolist(), y[present].tolist(), strict=True)
        assert sorted(map(tuple, ours.tolist())) == sorted(wanted)


def test_a_wide_table_learns_merges_forgets_and_is_saved(tmp_path):
    X, y = spread_out(0, 900, 700, 3)
    whole = NaiveBayes().fit(X, y)
    assert max(whole._fitted.statistics.families[0].shifts) > 0
    expected = counted(whole)
    merged = bayesic.merge([NaiveBayes().fit(X[i::2], y[i::2]) for i in range(2)])
    assert counted(merged) == expected
    assert counted(merged.partial_fit(X[:50], y[:50]).forget(X[:50], y[:50])) == expected
    stranger = X[:1].copy()
    stranger[0, 600] = 1e9
    with pytest.raises(BayesicError, match="x600"):
        merged.forget(stranger, y[:1])
    whole.save(tmp_path / "model")
    p = whole.predict_proba(X)
    np.testing.assert_allclose(bayesic.load(tmp_path / "model").predict_proba(X), p, atol=1e-12)
    np.testing.assert_allclose(whole.predict_proba(X[:1]), p[:1], atol=1e-12)
    np.testing.assert_allclose(NaiveBayes(n_jobs=1).fit(X, y).predict_proba(X), p, atol=1e-9)


def test_wide_noise_gives_nearly_the_prior():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((1500, 2000)), rng.integers(0, 2, 1500)
    p = NaiveBayes().fit(X[:500], y[:500]).predict_proba(X[500:])
    assert log_loss(y[500:], p) < 1.1 * np.log(2)


@given(seed=st.integers(0, 999), sizes=st.lists(st.integers(0, 255), min_size=1, max_size=4))
def test_bins_are_found_as_by_binary_search(seed, sizes):
    rng = np.random.default_rng(seed)
    edges = [np.sort(rng.choice(300, size, replace=False)) + 0.0 for size in sizes]
    X = np.where(rng.random((70, len(sizes))) < 0.1, np.nan, rng.integers(-1, 301, (70, 1)))
    grid = Grid.of(np.concatenate(edges), np.array(sizes))
    for j, found in enumerate((grid.locate(X) - grid.bin_offsets[:-1]).T):
        assert (found == np.where(np.isnan(X[:, j]), 0, edges[j].searchsorted(X[:, j]) + 1)).all()


def test_the_logarithm_of_lanes_is_numpys():
    @kernel
    def in_place(values):
        for at in range(0, len(values), lanes.LANES):
            lanes.store(values, at, lanes.log(lanes.load(values, at)))

    values = np.r_[np.geomspace(1e-300, 1e300, 5000), np.linspace(0.5, 2, 5001)]
    in_place(found := values.copy())
    np.testing.assert_allclose(found, np.log(values), rtol=1e-15)


def test_a_weightless_largest_value_adds_no_bin():
    X, y = np.arange(1000.0)[:, None], np.arange(1000) // 4 % 2
    found = [
        NaiveBayes(columns="binned", textbook=True)
        .fit(X, y, sample_weight=np.r_[np.ones(999), last])
        .predict_proba(X[:20])
        for last in (1e-9, 1e-20)
    ]
    np.testing.assert_allclose(*found, atol=1e-4)
