import ast
from pathlib import Path

import nearkin

SOURCE = Path(nearkin.__file__).parent
# A module may import its own package, and anything on an earlier line.
LAYERS = [
    {"errors", "_util"},
    {"metrics"},
    {"data"},
    {"transformer", "io", "search"},
    {"tables"},
    {"pictures"},
    {"reading", "learn"},
    {"model"},
    {"evaluation"},
    {"estimators", "neighbors", "samples", "cluster", "plots"},
    {"book", "report"},
    {"web"},
    {"cli"},
    {"__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_run_one_way():
    wrong = set()
    for path in set(SOURCE.rglob("*.py")) - {SOURCE / "__init__.py"}:
        own = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for package, layer, *_ in ([*parts, ""] for parts in imported(path)):
            if (
                package == "nearkin"
                and layer not in (own, "__version__")
                and LEVEL[layer] >= LEVEL[own]
            ):
                wrong.add(f"{path.relative_to(SOURCE)} imports {layer}")
    # A column refers to its kind, whose class is named there for type checkers alone.
    assert wrong == {"data.py imports tables"}
