"""The kernels of a `CountTable`. `runs` is None for a dense one; `width` counts the classes."""

import math

from bayesic.arrays import Array
from bayesic.families.family import ROUNDING
from bayesic.kernels import i64, inline, kernel, prefetch, u64


@inline
def _less(count: float, amount: float) -> float:
    left = count - amount
    return left if left > ROUNDING * amount else 0.0


@inline
def _cell(
    feature: int, c: int, width: int, runs: Array, classes: Array, counts: Array, used: Array
) -> int:
    """Find or make the feature's cell for class `c`. There is room for `width` more cells."""
    start, size = i64(runs[feature, 0]), i64(runs[feature, 1])
    for at in range(start + size - 1, start - 1, -1):
        if classes[u64(at)] == c:
            return at
    if size & (size - 1) == 0:  # a run has room for a power of two
        end, full = used[0], size >= max(8, width // 8) or 2 * size >= width
        for k in range(width if full else 0):
            classes[u64(end + k)] = k
        for k in range(size):
            to = u64(end + (classes[u64(start + k)] if full else k))
            classes[to], counts[to] = classes[u64(start + k)], counts[u64(start + k)]
        runs[feature, 0] = start = end
        used[0] += width if full else max(1, 2 * size)
        if full:
            runs[feature, 1] = width
            return start + c  # type: ignore[no-any-return]
    classes[u64(start + size)] = c
    runs[feature, 1] = size + 1
    return start + size  # type: ignore[no-any-return]


@kernel
def add(
    offsets: Array,
    ids: Array,
    amounts: Array | None,
    y: Array,
    weight: Array,
    first_row: int,
    first: int,
    track_live: bool,
    runs: Array | None,
    classes: Array,
    counts: Array,
    totals: Array,
    used: Array,
) -> tuple[int, int]:
    """Count from entry `first` on, until the cells run out. Returns the row and entry reached."""
    width, fetch_until = len(totals), len(ids) - 24 if used[0] > 1 << 14 else 0
    for row in range(first_row, len(y)):
        c, row_weight, added, stop = i64(y[row]), weight[row], 0.0, -1
        # Only a count that starts or may end at zero needs more than an addition.
        usual_above = math.inf if row_weight < 0 else 0.0 if track_live else -1.0
        for t in range(max(first, offsets[row]), offsets[row + 1]):
            feature = i64(ids[u64(t)])
            if runs is not None and t < fetch_until:
                prefetch(runs, 2 * i64(ids[u64(t + 24)]))
                soon = i64(runs[u64(max(ids[u64(t + 12)], 0)), 0])
                prefetch(classes, soon)
                prefetch(counts, soon)
            if feature < 0:
                continue
            if runs is None:
                at = feature * width + c
            elif runs[u64(feature), 1] == width:
                at = i64(runs[u64(feature), 0]) + c
            elif used[0] + width <= len(counts):
                at = _cell(u64(feature), c, width, runs, classes, counts, used)
            else:
                stop = t
                break
            amount = row_weight if amounts is None else row_weight * amounts[u64(t)]
            old = counts[u64(at)]
            if old > usual_above:
                counts[u64(at)] = old + amount
                added += amount
                continue
            counts[u64(at)] = new = _less(old, -amount)
            added += new - old
            if track_live and (old == 0) != (new == 0):
                (start, size), filled = _run(runs, feature, width), 0
                for k in range(start, start + size):
                    filled += counts[u64(k)] != 0
                    if filled > 4:
                        break
                used[1] += (filled == 1) if old == 0 else -i64(filled == 0)
        totals[c] = _less(totals[c], -added)
        if stop >= 0:
            return row, stop
    return len(y), 0


@kernel
def add_dense(features: Array, y: Array, amounts: Array, counts: Array, totals: Array) -> None:
    for j in range(len(features)):
        for i in range(len(y)):
            if features[j, i] >= 0:
                counts[u64(i64(features[j, i]) * len(totals) + y[i])] += amounts[i]
    for i in range(len(y)):
        totals[u64(y[i])] += len(features) * amounts[i] * (features[0, i] >= 0)


@inline
def _run(runs: Array | None, feature: int, width: int) -> tuple[int, int]:
    """Where a feature's cells start, and how many there are."""
    if runs is None:
        return i64(feature) * width, width
    return i64(runs[u64(feature), 0]), i64(runs[u64(feature), 1])


@kernel
def not_zero(
    runs: Array | None,
    classes: Array,
    counts: Array,
    width: int,
    features: Array,
    out_features: Array,
    out_classes: Array,
    out_counts: Array,
) -> int:
    n = 0
    for i in range(len(features)):
        start, size = _run(runs, features[i], width)
        for k in range(size):
            out_features[u64(n)], out_counts[u64(n)] = features[i], counts[u64(start + k)]
            out_classes[u64(n)] = k if runs is None else classes[u64(start + k)]
            n += counts[u64(start + k)] != 0
    return n


@kernel
def places(
    runs: Array | None, classes: Array, width: int, features: Array, y: Array, out: Array
) -> None:
    """Where each feature's cell for its class is, or -1."""
    for i in range(len(features)):
        start, size = _run(runs, features[i], width) if features[i] >= 0 else (0, 0)
        out[i] = start + y[i] if size == width else -1
        for k in range(start, start + size if size < width else start):
            if classes[k] == y[i]:
                out[i] = k


@kernel
def sum_by_feature(runs: Array | None, counts: Array, width: int, out: Array) -> None:
    for feature in range(len(out)):
        (start, size), total = _run(runs, feature, width), 0.0
        for k in range(size):
            total += counts[u64(start + k)]
        out[feature] = total


@kernel
def sum_into(runs: Array | None, classes: Array, counts: Array, groups: Array, out: Array) -> None:
    for feature in range(len(groups)):
        (start, size), row = _run(runs, feature, out.shape[1]), out[u64(groups[feature])]
        for k in range(size):
            row[u64(k if runs is None else classes[u64(start + k)])] += counts[u64(start + k)]


@kernel
def gather(
    runs: Array | None,
    classes: Array,
    counts: Array,
    own_class: Array,
    own_amount: Array,
    features: Array,
    totals: Array,
    offsets: Array,
    out_entries: Array,
    out_classes: Array,
    out_counts: Array,
) -> None:
    for entry in range(len(features)):
        to, size = offsets[entry], offsets[entry + 1] - offsets[entry]
        start = _run(runs, features[entry], size)[0]
        own = own_class[entry] if len(own_class) else -1
        total = 0.0
        for k in range(size):
            c = k if runs is None else classes[u64(start + k)]
            count = counts[u64(start + k)]
            if c == own:
                count = _less(count, own_amount[entry])
            out_entries[u64(to + k)], out_classes[u64(to + k)] = entry, c
            out_counts[u64(to + k)] = count
            total += count
        totals[entry] = total


@kernel
def entries(
    offsets: Array,
    ids: Array,
    amounts: Array | None,
    y: Array,
    weight: Array,
    recent: Array,
    features: Array,
    own_class: Array,
    own_amount: Array,
    local: Array,
) -> int:
    """Give each (feature, own class, own amount) an entry, shared with a recent equal one."""
    n, mask = 0, u64(len(recent) - 1)
    for row in range(len(offsets) - 1):
        c, row_weight = (y[row], weight[row]) if len(y) else (0, 0.0)
        for t in range(offsets[row], offsets[row + 1]):
            feature = ids[u64(t)]
            entry = -1
            if feature >= 0:
                amount = row_weight if amounts is None else row_weight * amounts[u64(t)]
                slot = u64(feature + 40503 * c + 30011 * i64(min(amount, 1e9))) & mask
                entry = i64(recent[slot]) - 1
                at = u64(max(entry, 0))
                same = (features[at] == feature) & (own_class[at] == c) & (own_amount[at] == amount)
                if (entry < 0) | (not same):
                    features[u64(n)], own_class[u64(n)], own_amount[u64(n)] = feature, c, amount
                    entry = n
                    n += 1
                    recent[slot] = n
            local[u64(t)] = entry
    return n
