"""`%load_ext shunt`, and the magic `%%shunt_report`."""

import ast
import ctypes
import importlib
import os
import sys
from typing import Any

from . import _native
from ._command import tree

_PRELOAD = "libshunt_preload.so"


def _switch_on() -> None:
    """Does for this running Python what `shunt run` does for a new one."""
    libraries = tree() / "lib"
    everything = ctypes.CDLL(None)
    if not hasattr(everything, "shunt_attach"):
        preload = str(libraries / _PRELOAD)
        ctypes.CDLL(preload, ctypes.RTLD_GLOBAL)
        # For the notebook's workers. The loader splits this list at both.
        if " " not in preload and ":" not in preload:
            os.environ["LD_PRELOAD"] = f"{preload}:{os.environ.get('LD_PRELOAD', '')}".rstrip(":")
    everything.shunt_attach()
    folder = str(libraries / "shunt/startup")
    sys.path.insert(0, folder)
    try:
        hooks = importlib.import_module("_shunt_numpy")
    finally:
        sys.path.remove(folder)
    hooks.begin()


def _run(shell: Any, cell: str) -> Any:
    """Gives the value of a last expression. `run_cell` would show an error, and then not raise it."""
    source = shell.transform_cell(cell)
    name = shell.compile.cache(source)
    module = shell.transform_ast(shell.compile.ast_parse(source, name))
    shows_value = module.body and isinstance(module.body[-1], ast.Expr) and not source.rstrip().endswith(";")
    last = module.body.pop() if shows_value else None
    exec(shell.compile(module, name, "exec"), shell.user_global_ns, shell.user_ns)
    code = last and shell.compile(ast.Expression(last.value), name, "eval")
    return code and eval(code, shell.user_global_ns, shell.user_ns)


def load(shell: Any) -> None:
    _switch_on()

    def shunt_report(line: str, cell: str) -> Any:
        """Runs the cell, and then prints what ran where, and why."""
        _native.mark_report()
        try:
            return _run(shell, cell)
        finally:
            print(_native.table_since_the_mark(), end="")

    shell.register_magic_function(shunt_report, "cell")
