"""Hooks NumPy and SciPy as a program imports them. Until then, nothing else of shunt's is loaded."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# What to do once a module has been imported.
_actions: "dict[str, Callable[[], None]]" = {}


class _Execution:
    """Stands in for a loader's `exec_module`, once."""

    def __init__(self, loader: "Any") -> None:
        self.loader = loader

    def __call__(self, module: "ModuleType") -> None:
        vars(self.loader).pop("exec_module", None)
        self.loader.exec_module(module)
        _actions.pop(self.loader.name, lambda: None)()


class _Finder:
    """Finds no module itself, but learns when one is complete."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in _actions:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, specs), None)
        # A loader that has the module's name serves no other, and so can be changed.
        if spec is not None and getattr(spec.loader, "name", None) == name:
            vars(spec.loader)["exec_module"] = _Execution(spec.loader)
        return spec


def after_import(name: str, action: "Callable[[], None]") -> None:
    if name in sys.modules:
        action()
    else:
        _actions[name] = action


def _note_omission(what: str) -> None:
    import ctypes

    sentence = f"{what[:70]} is not known to work, so only its BLAS and LAPACK calls were intercepted."
    ctypes.CDLL(None).shunt_note_omission(sentence.encode())


def _hook_numpy() -> None:
    version = getattr(sys.modules["numpy"], "__version__", "of no version")
    if "t" in sys.abiflags:
        _note_omission("A Python without the GIL")
    elif not version.startswith(("1.26.", "2.")):
        _note_omission(f"NumPy {version}")
    else:
        try:
            from . import table
        except ImportError:
            _note_omission(f"This build of NumPy {version}")
        else:
            table.install()


def begin() -> None:
    if not any(isinstance(each, _Finder) for each in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
        after_import("numpy", _hook_numpy)
