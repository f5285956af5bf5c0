import argparse
import importlib
import logging
import pkgutil
import tempfile
from pathlib import Path

import benchmarks
from benchmarks.harness import HEADER, Bench

HELPERS = ("__main__", "harness", "peers", "shapes")
SUITES = [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name not in HELPERS]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=benchmarks.__doc__)
    parser.add_argument("data", type=Path, help="a folder with text/, tables/ and mail/")
    parser.add_argument("suites", nargs="*", default=SUITES, help=f"of: {', '.join(SUITES)}")
    parser.add_argument("--scale", type=float, default=1.0, help="size of generated inputs")
    parser.add_argument("--only", default="", help="just the rows whose name holds this")
    options = parser.parse_args()
    logging.getLogger("bayesic").setLevel(logging.ERROR)
    rows = []
    for suite in options.suites:
        print(f"\n## {suite}\n", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(options.data, Path(scratch), options.scale, options.only, rows)
            importlib.import_module(f"benchmarks.{suite}").run(bench)
    if len(rows) > 5:
        missed = sum(row.ratio < row.target for row in rows)
        print(f"\n## {missed} of {len(rows)} rows miss their goals. The five worst:\n\n{HEADER}")
        print(*sorted(rows, key=lambda row: row.ratio / row.target)[:5], sep="\n")


if __name__ == "__main__":
    main()
