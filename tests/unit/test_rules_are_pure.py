"""An import contract can forbid named packages, but not everything outside the standard library."""

import ast
import sys
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils import _rules

REACHES_OUTSIDE = {"asyncio", "http", "os", "pathlib", "socket", "ssl", "subprocess", "threading", "time"}


def test_the_rules_import_only_each_other_and_pure_parts_of_the_standard_library():
    root = Path(_rules.__file__).parent
    files, imported = list(root.rglob("*.py")), set()
    for path in files:
        levels_inside = range(1, len(path.relative_to(root).parts) + 1)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {(path.name, alias.name) for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level not in levels_inside:
                imported.add((path.name, "." * node.level + (node.module or "")))
    allowed = sys.stdlib_module_names - REACHES_OUTSIDE
    assert len(files) > 10
    assert {(file, name) for file, name in imported if name.split(".")[0] not in allowed} == set()
