"""Imports point one way."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import complex_tokenization

PACKAGE = Path(complex_tokenization.__file__).parent


def imports_of(path):
    """Yield the package's own modules that a file imports, those inside functions too."""
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            for name in [node.module] if node.module else [each.name for each in node.names]:
                yield resolve_name("." * node.level + name, package).partition(".")[2]


def test_no_module_or_folder_imports_what_imports_it():
    modules = {
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts): set(imports_of(path))
        for path in PACKAGE.rglob("*.py")
    }
    folders = {}
    for module, imported in modules.items():
        folder = module.partition(".")[0]
        folders.setdefault(folder, set()).update({each.partition(".")[0] for each in imported} - {folder})
    for graph in (modules, folders):
        order = list(TopologicalSorter(graph).static_order())  # A cycle is an error that lists it.
        assert order.index("graph") < order.index("model") < order.index("tokenizer")
