"""Imports point down the list of layers."""

import ast
from pathlib import Path

import bayesic

ROOT = Path(bayesic.__file__).parent
LAYERS = [
    "cli",
    "naive_bayes",
    "estimators",
    "mail",
    "evaluation",
    "model",
    "families",
    "text",
    "sources",
]
ENTRY_POINTS = {ROOT / "__init__.py", ROOT / "__main__.py"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def depth(name):
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


def test_imports_point_down():
    wrong = []
    for path in set(ROOT.rglob("*.py")) - ENTRY_POINTS:
        layer = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for name in imports(path):
            package, _, rest = name.partition(".")
            upward = package == "bayesic" and depth(rest.split(".")[0]) < depth(layer)
            if upward or (name.startswith("sklearn.base") and layer != "estimators"):
                wrong.append(f"{path.relative_to(ROOT)} imports {name}")
    assert not wrong
