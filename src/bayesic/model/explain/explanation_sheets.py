"""An explanation as a table: the working by hand, or a sum of weighted evidence."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from bayesic.display import counted, listing, short
from bayesic.model.explain.sheets import Sheet, number
from bayesic.sources.table import spell

if TYPE_CHECKING:
    from bayesic.model.explain.explanation import Explanation
    from bayesic.model.explain.items import Item

_USUAL_TOP, _MOST_CLASSES, _BAR = 20, 3, 12
_PLACES = {"prior": (0, 0), "bias": (0, 1), "rest": (2, 0)}
_IDLE = {
    "unknown": "Never seen in training",
    "missing": "Missing",
    "dropped": "Dropped",
    "ignored": "Ignored",
}


def sheet_of(explanation: Explanation, top: int | None) -> Sheet:
    shown = explanation.ranking[:_MOST_CLASSES].tolist()
    names = [short(spell(explanation.classes[c]), 32) for c in shown]
    items = explanation.summary(_USUAL_TOP if top is None else top)
    lines, idle = [i for i in items if not i.idle], [i for i in items if i.idle]
    if not explanation.textbook:  # whose working keeps the order of the row, as it would by hand
        lines.sort(
            key=lambda item: _PLACES.get(item.kind, (1, -abs(explanation.margin(item.evidence))))
        )
    kept = "".join(f", {name} {short(cell)}" for name, cell in explanation.kept.items())
    share = _shares(explanation, shown)[0]
    title = f"Row {explanation.row:,}{kept}: {names[0]}, with probability {share}"
    notes = list(_notes(explanation, shown, idle))
    labels = _labels(lines)
    if explanation.textbook:
        rows = [["", *names], *_product(explanation, lines, labels, shown)]
        return Sheet(title, rows, notes, n_sums=2)
    against = "" if len(names) < 2 else f"for {names[0]} over {names[1]}"
    header = ["", *names, against if len(against) <= 32 else "first less second"]
    rows = [header, *_sum(explanation, lines, labels, shown)]
    return Sheet(title, rows, notes, range(1, len(shown) + 1), n_sums=2)


def _shares(explanation: Explanation, shown: list[int]) -> list[str]:
    """Probabilities, of which only a certain one is rounded to 1."""
    shares = list(map(number, explanation.probabilities[shown]))
    doubtful = shares[0] == "1" and np.isfinite(explanation.scores).sum() > 1
    return [">0.9999" if doubtful else shares[0], *shares[1:]]


def _labels(lines: list[Item]) -> list[str]:
    several = len({item.column for item in lines} - {None}) > 1
    labels = []
    for item in lines:
        wordy = item.kind in ("word", "pair", "absent")
        prefix = f"{item.column}: " if several and wordy and item.column else ""
        times = (
            f" ×{number(item.count)}" if item.kind in ("word", "pair") and item.count != 1 else ""
        )
        labels.append(short(prefix + item.label, 48) + times)
    return labels


def _sum(
    explanation: Explanation, lines: list[Item], labels: list[str], shown: list[int]
) -> Iterator[list[str]]:
    table = np.array([*(item.evidence for item in lines), explanation.scores])
    margins = explanation.margin(table)
    sizes = np.append(np.abs(margins[:-1]), 0.0)
    bars = (_BAR * sizes / sizes[np.isfinite(sizes)].max(initial=1e-3)).clip(0, _BAR).round()
    for label, cells, margin, bar in zip([*labels, "score"], table, margins, bars, strict=True):
        against = f"{_decimal(margin, '+'):>8} {('+' if margin > 0 else '-') * int(bar)}"
        yield [label, *map(_decimal, cells[shown]), against * (len(shown) > 1)]
    yield ["probability", *_shares(explanation, shown)]


def _decimal(value: float, sign: str = "") -> str:
    return f"{value:{sign}z.3f}" if abs(value) < 1e9 else f"{value:{sign}.4g}"


def _product(
    explanation: Explanation, lines: list[Item], labels: list[str], shown: list[int]
) -> Iterator[list[str]]:
    for item, label in zip(lines, labels, strict=True):
        yield [label, *(_step(item, c) + _exp(item.evidence[c]) for c in shown)]
    yield ["product", *(_exp(explanation.scores[c]) for c in shown)]
    total = np.logaddexp.reduce(explanation.scores)
    label = f"÷ their sum, {_exp(total)}" if np.isfinite(total) else "probability"
    yield [label, *_shares(explanation, shown)]


def _step(item: Item, c: int) -> str:
    """The formula of an item's factor for one class, with the numbers put in."""
    values = {name: float(numbers[c]) for name, numbers in item.working.items()}
    n = {name: number(value) for name, value in values.items()}
    if "total" in n:
        above, below = n.get("count") or n["others"], n["total"]
        if values["alpha"]:
            slots = n["slots"] + f"×{n['alpha']}" * (values["alpha"] != 1)
            above, below = f"({above}+{n['alpha']})", f"({below}+{slots})"
        elif not values["total"]:  # 0/0 has a limit as alpha goes to 0
            above, below = "1", n["slots"]
        formula = f"{above}/{below}" if "count" in n else f"{below}/{above}"
        return f"{formula} = " if item.count == 1 else f"({formula})^{number(item.count)} = "
    if "rate" in n:
        return f"Poisson({n['rate']}) = "
    if "in_bin" in n:
        return f"{n['in_bin']} in its bin: "
    if values.get("deviation"):
        return f"N({n['mean']}, {n['deviation']}²) = "
    if values.get("scale"):
        return f"t({n['centre']}, {n['scale']}², df {n['freedom']}) = "
    return ""


def _exp(log: float) -> str:
    """exp(log), also where a float could not hold it."""
    if abs(log) < 9 or math.isinf(log):
        return f"{math.exp(log):.4g}"
    if abs(log) > 1e9:
        return f"exp({log:.6g})"
    exponent, rest = divmod(log / math.log(10), 1)
    digits, carry = f"{10**rest:.3e}".split("e")
    return f"{digits}e{int(exponent) + int(carry):+03d}"


def _notes(explanation: Explanation, shown: list[int], idle: list[Item]) -> Iterator[str]:
    if others := len(explanation.classes) - len(shown):
        share = number(np.delete(explanation.probabilities, shown).sum())
        yield f"Not shown: {counted(others, 'class', 'classes')}, with probability {share} in all."
    if not np.isfinite(explanation.scores.max()):
        yield (
            "With alpha=0 the products cannot be normalised. The probabilities are their limit as "
            "alpha goes to 0, in which the classes with the fewest zero counts share it all."
        )
    for kind, heading in _IDLE.items():
        names = [_idle_name(item) for item in idle if item.kind == kind]
        if names:
            yield f"{heading}, so no evidence: {listing(names, 12, lambda name: short(name, 40))}"


def _idle_name(item: Item) -> str:
    return str(item.column) if item.value is None else item.label
