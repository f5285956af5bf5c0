"""The report: one HTML page that runs no script and asks for nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import resources
from typing import TYPE_CHECKING

from bayesic.display import short
from bayesic.evaluation import distributions, markup, plots, summary
from bayesic.evaluation.markup import card, chip, grid, section
from bayesic.model.explain.explanation import Explanation
from bayesic.model.explain.inspection import Inspection
from bayesic.model.explain.sheets import escaped
from bayesic.model.labels import spelled
from bayesic.sources.table import spell

if TYPE_CHECKING:
    from bayesic.evaluation.result import Evaluation, Mistake

# Pictures with a line or a column for each class stop at this many.
_MOST_CLASSES = 200
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
# An older report is known by this start, and only then replaced.
START = (
    '<!doctype html>\n<html><head><meta charset="utf-8">'
    f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<link rel="icon" href="data:,">'
)


def page(result: Evaluation, title: str) -> str:
    inspection, drawable = result.inspect(), len(result.classes) <= _MOST_CLASSES
    columns = grid(distributions.cards(inspection, result._method.rows)) if drawable else ""
    words = grid(_words(inspection))
    mistakes = map(_mistake, result.mistakes, result.explain_mistakes())
    parts = [
        f"<h1>{escaped(title)}</h1><p class=note>{escaped(result.description)}</p>",
        _figures(result),
        section("Curves", "Each class against the rest.", _curves(result)),
        section("Confusion matrix", "Labels down, predictions across.", _confusion(result)),
        section(
            "Classes",
            "True and false positives and negatives, with each class as the positive one.",
            f'<div class="scroll">{summary.by_class(result)._replace(title="").html()}</div>',
        ),
        section("Telling words", "With how many times commoner each is in its class.", words),
        section(
            "Columns",
            "How each class is spread over a column's values, for those that give most evidence.",
            columns
            and _legend(spelled(result._method.rows.classes)) * ("<svg" in columns) + columns,
        ),
        section(
            "Most confident mistakes",
            "Often the label is what is wrong. Evidence is in log odds, from the model that made "
            "the mistake: red for the prediction, green for the label.",
            grid(mistakes),
        ),
    ]
    style = resources.files(__package__).joinpath("report.css").read_text("utf-8")
    return (
        f"{START}<title>{escaped(title)}</title><style>\n{style}</style>"
        "</head><body>\n" + "\n".join(parts) + "\n</body></html>\n"
    )


def _figures(result: Evaluation) -> str:
    boxes = (
        f"<div><small>{name}{', with its 95% interval' * bool(bounds)}</small>"
        f"<b>{value} <small>{bounds}</small></b></div>"
        for name, value, bounds in summary.overall(result).rows[1:]
        if name != "Error rate"
    )
    return f'<div class="figures">{"".join(boxes)}</div>'


def _legend(names: list[str]) -> str:
    keys = (
        f'<span class="key"><i style="background:{colour}"></i>{escaped(short(name))}</span> '
        for name, colour in zip(names, plots.COLOURS, strict=False)
    )
    return f"<p>{''.join(keys)}</p>" if len(names) <= len(plots.COLOURS) else ""


def _curves(result: Evaluation) -> str:
    curves = [result.curve(place) for place in range(min(len(result.classes), _MOST_CLASSES))]
    pictures = [
        card("ROC", plots.roc(curves)),
        card("Precision and recall", plots.precision_recall(curves)),
        card("Reliability", plots.reliability(result.reliability), "larger dots hold more rows"),
    ]
    return _legend(spelled(result.classes)) + grid(pictures)


def _confusion(result: Evaluation) -> str:
    names, commonest = spelled(result.classes), summary.commonest_confusions(result)
    listed = commonest.html() if len(names) > len(plots.COLOURS) and commonest.rows[1:] else ""
    if len(names) > _MOST_CLASSES:
        return listed
    counts = result.confusion_matrix
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    return markup.heat_map(names, names, shares, lambda i, j: f"{counts[i, j]:,}") + listed


def _words(inspection: Inspection) -> Iterator[str]:
    texts = [column for column in inspection.columns.values() if column.words]
    for column in texts:
        for label, words in list(column.words.items())[:_MOST_CLASSES]:
            lines = (
                "<p>" + "".join(chip(word.word, f"×{word.lift:.1f}") for word in found) + "</p>"
                for found in (words, column.pairs.get(label, [])[:5])
            )
            named = len(inspection.columns) > 1
            yield card(short(spell(label)), "".join(lines), column.name * named)


def _mistake(mistake: Mistake, explanation: Explanation) -> str:
    label, prediction = spell(mistake.label), spell(mistake.prediction)
    known = spelled(explanation.classes)
    if label in known and explanation.items[0].evidence[known.index(label)] > float("-inf"):
        evidence = "".join(_evidence(explanation, known.index(prediction), known.index(label)))
    else:
        evidence = "The model had learned no row with this label."
    body = f"<p>{escaped(short(summary.content(mistake.cells), 400))}</p><p>{evidence}</p>"
    title = f"{short(label)}, taken for {short(prediction)}"
    return card(title, body, f"probability {mistake.probability:.4f} · {summary.place(mistake)}")


def _evidence(explanation: Explanation, prediction: int, label: int) -> Iterator[str]:
    margins = [
        (float(item.evidence[prediction]) - float(item.evidence[label]), item.label)
        for item in explanation.items
        if item.evidence[prediction] != item.evidence[label]
    ]
    for margin, name in sorted(sorted(margins, key=lambda pair: -abs(pair[0]))[:8], reverse=True):
        yield chip(name, f"{abs(margin):.2f}", "wrong" if margin > 0 else "right")
