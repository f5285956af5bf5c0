"""`bayesic predict`."""

import sys
from collections.abc import Iterator
from typing import Any

from bayesic.cli import console, output
from bayesic.cli.options import (
    Format,
    FormatOption,
    Keep,
    ModelPath,
    OptionalPaths,
    ReadOptions,
    Text,
    Values,
)

# With more classes than this, a table shows only each row's two likeliest.
_FITS_A_TERMINAL = 6


def predict(
    model_path: ModelPath,
    reading: ReadOptions,
    data: OptionalPaths = None,
    text: Text = None,
    values: Values = None,
    keep: Keep = None,
    format: FormatOption = None,
) -> None:
    """Give each row's likeliest class, and the probabilities.

    With no DATA, rows are read from standard input.

    \b
    Examples:
      bayesic predict reviews.bayes new.csv --keep id > predictions.csv
      bayesic predict reviews.bayes --text "Arrived late, but works well"
      bayesic predict people.bayes --set age=41 --set education=Masters
    """
    import numpy as np
    import pyarrow as pa

    from bayesic.model import file, labels
    from bayesic.model.data import Data
    from bayesic.sources.arrow import from_numpy, strings

    model = file.load(model_path)
    spelled = labels.spelled(model.classes)
    classes = from_numpy(model.classes) if model.classes.dtype.kind in "iu" else strings(spelled)
    brief = output.chosen(format) == Format.table and len(spelled) > _FITS_A_TERMINAL
    results = (
        ["probability", "runner_up", "its_probability"] if brief else [f"p_{c}" for c in spelled]
    )
    names, keep = ["prediction", *results], list(dict.fromkeys(keep or ()))
    source = reading.examples(model.schema, data, text, values)

    def named(places: Any) -> pa.Array:
        return pa.DictionaryArray.from_arrays(from_numpy(places), classes)

    def batches(rows: Data) -> Iterator[list[Any]]:
        for kept, shares in model.predictions(rows):
            columns = [kept[name] for name in keep]
            if brief:
                for places in np.argsort(-shares, axis=1, kind="stable").T[:2]:
                    columns += named(places), shares[np.arange(len(shares)), places]
            else:
                columns += named(shares.argmax(axis=1)), *shares.T
            yield columns

    header = output.with_kept(keep, names)
    with console.progress("Predicting", shown=not sys.stdout.isatty()) as progress:
        output.write_columns(header, batches(Data(source, keep=keep, progress=progress)), format)
