import ast
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import vedette
from vedette.kernels import SHARED

PACKAGE = Path(vedette.__file__).parent
DECORATORS = {"kernel", "step", "inlined"}


def test_kernels_use_nothing_that_their_cache_does_not_watch():
    checked = 0
    for path in PACKAGE.rglob("*.py"):
        body = ast.parse(path.read_text()).body
        used = {
            node.id
            for function in body
            if DECORATORS & set(map(ast.unparse, getattr(function, "decorator_list", ())))
            for statement in function.body
            for node in ast.walk(statement)
            if isinstance(node, ast.Name)
        }
        for line in (line for line in body if isinstance(line, ast.ImportFrom)):
            for name in line.names:
                if line.module.startswith("vedette") and (name.asname or name.name) in used:
                    module = import_module(line.module)
                    if hasattr(module, "__path__"):
                        module = import_module(f"{line.module}.{name.name}")
                    source = Path(module.__file__)
                    shared = str(source.relative_to(PACKAGE)) in SHARED
                    assert shared or source.parent == path.parent, (path, name.name)
                    checked += 1
    assert checked > 100


def test_a_kernel_is_compiled_once_and_again_when_its_neighbour_changes(tmp_path):
    (package := tmp_path / "package").mkdir()
    (package / "limits.py").write_text("LIMIT = 1")
    (package / "loop.py").write_text(
        "from limits import LIMIT\n"
        "from vedette.kernels import kernel, on_first_compile\n"
        "with on_first_compile(lambda: print('compiling')): print(kernel(lambda: LIMIT)())"
    )
    settings = {"VEDETTE_CACHE": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run():
        command = [sys.executable, package / "loop.py"]
        return subprocess.check_output(command, env=os.environ | settings, text=True).split()

    assert (run(), run()) == (["compiling", "1"], ["1"])
    (package / "limits.py").write_text("LIMIT = 2")
    assert run() == ["compiling", "2"]
    assert len(list(package.iterdir())) == 2  # so the package may be read-only
