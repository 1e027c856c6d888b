"""Imports run one way, no module takes another's private names, and no two classes share one."""

import ast
import graphlib
import subprocess
import sys
from collections import Counter
from functools import cache
from importlib.util import resolve_name

from support import ROOT

PACKAGE = ROOT / "src" / "hazardry"
# A module may import from its own layer and from those after it. docs/architecture.md describes them.
LAYERS = [
    *("__main__", "cli", "report", "plots", "datasets", "loading", "answers", "methods", "fitting", "model"),
    *("files", "data", "numerics", "parallel", "limits", "errors", "arrays"),
]
MODULES = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}


@cache
def imports(module):
    """The (module, name) pairs that a module takes from the package, inside functions too."""
    found = []
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found += [(alias.name, "") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name(
                "." * node.level + (node.module or ""), f"hazardry.{module}".rpartition(".")[0]
            )
            for alias in node.names:
                whole = f"{base}.{alias.name}"
                is_module = not MODULES.keys().isdisjoint(
                    f"{whole}{end}".removeprefix("hazardry.") for end in ("", ".__init__")
                )
                found.append((whole, "") if is_module else (base, alias.name))
    return [
        (source.removeprefix("hazardry."), name) for source, name in found if source.startswith("hazardry.")
    ]


def test_imports_run_down_the_layers():
    def depth(module):
        return LAYERS.index(module.partition(".")[0])

    pairs = [(module, source) for module in MODULES for source, _ in imports(module)]
    assert ("methods.linear.cox", "model.records") in pairs
    assert [(module, source) for module, source in pairs if depth(source) < depth(module)] == []


def test_there_are_no_cycles():
    graph = {module: {source for source, _ in imports(module)} for module in MODULES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(MODULES)


def test_private_names_are_not_imported():
    assert [(module, name) for module in MODULES for _, name in imports(module) if name.startswith("_")] == []


def test_no_class_name_is_used_twice():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in MODULES.values())
    names = Counter(node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert "Block" in names
    assert [name for name, count in names.items() if count > 1] == []


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, hazardry; print(*{'numba', 'pandas', 'sklearn', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
