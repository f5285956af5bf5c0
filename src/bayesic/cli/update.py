"""`bayesic learn`, `forget` and `merge`: the commands that add and subtract models."""

from pathlib import Path
from typing import Annotated

import typer

from bayesic.cli import console
from bayesic.cli.options import (
    Label,
    ModelOptions,
    ModelPath,
    Output,
    Paths,
    ReadOptions,
    check_model_output,
)
from bayesic.cli.train import report
from bayesic.messages import log

Models = Annotated[list[Path], typer.Argument(metavar="MODEL", help="Model files.")]
Tune = Annotated[
    list[str] | None,
    typer.Option(metavar="DATA", help="Tune afresh on these learned rows. Repeatable."),
]


def learn(
    model_path: ModelPath,
    data: Paths,
    options: ModelOptions,
    reading: ReadOptions,
    label: Label = None,
) -> None:
    """Add labelled rows to a model.

    New words, categories and classes are welcome. If MODEL does not exist, it is made with the
    model options given. Several commands may change one model at once.

    \b
    Example:
      bayesic learn reviews.bayes today.csv
    """
    check_model_output(model_path, data)

    from bayesic.model import file
    from bayesic.model.data import Data
    from bayesic.model.model import Model

    # A slow pipe is read before the lock is taken, so that it keeps no other writer waiting.
    source = reading.source(data, label)
    with (
        file.editing(model_path, lambda: Model(options.settings())) as model,
        console.progress("Learning") as progress,
    ):
        model.refuse_mail()
        is_new = not model.has_schema
        model.settings.n_jobs = options.agreed(model.settings, model_path).n_jobs
        model.learn(Data(source, label, progress=progress))
        model.note_tuning()
    report(model, model_path, kinds=is_new)


def forget(model_path: ModelPath, data: Paths, reading: ReadOptions, label: Label = None) -> None:
    """Take learned rows back out of a model.

    If some of them were evidently never learned, the model stays as it is.

    \b
    Example:
      bayesic forget reviews.bayes mislabelled.csv
    """
    check_model_output(model_path, data)

    from bayesic.model import file
    from bayesic.model.data import Data

    source = reading.source(data, label)
    with file.editing(model_path) as model, console.progress("Forgetting") as progress:
        model.refuse_mail()
        model.forget(Data(source, label, progress=progress))
    report(model, model_path)


def merge(
    models: Models, output: Output, reading: ReadOptions, tune: Tune = None, label: Label = None
) -> None:
    """Add models together, as if one had learned all their rows.

    \b
    Examples:
      bayesic merge january.bayes february.bayes -o winter.bayes
      bayesic merge spam.bayes ham.bayes -o all.bayes --tune sample.csv
    """
    check_model_output(output, tune or ())
    if len({path.resolve() for path in models}) < len(models):
        log.warning("A model is named more than once, so its rows count more than once.")

    from bayesic.model import file
    from bayesic.model.data import Data
    from bayesic.model.model import Model

    source = reading.source(tune, label) if tune else None
    # The output may be one of the inputs, so they are read under its lock.
    with file.lock(output):
        model = Model.merged([file.load(path) for path in models])
        if source:
            with console.progress("Tuning") as progress:
                model.tune(Data(source, label, progress=progress))
        else:
            model.note_tuning()
        file.save(model, output, locked=True)
    report(model, output)
