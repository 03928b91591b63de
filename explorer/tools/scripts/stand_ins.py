"""What a script gets for `import tvm` or `import coremltools`.

The converter runs in the worker, perhaps in another environment, so only its names are needed.
"""

import builtins
import importlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

PACKAGES = "tvm", "coremltools", "onnx", "onnxruntime"

OnCall = Callable[[str, tuple[Any, ...], dict[str, Any]], None]

_STAR = "relay", "relax", "from_exported_program", "from_fx", "from_pytorch", "convert"


class StandIn:
    """Has every attribute, and remembers the call that made it: `ct.TensorType(shape=...)`."""

    def __init__(self, path: str, on_call: OnCall, call: Any = None) -> None:
        self._path, self._on_call, self._call = path, on_call, call

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return _STAR
        if name.startswith("_") and name != "__version__":
            raise AttributeError(name)
        return StandIn(f"{self._path}.{name}", self._on_call)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        self._on_call(self._path, args, kwargs)
        if len(args) == 1 and inspect.isfunction(args[0]):
            return args[0]  # as a decorator
        return StandIn(self._path, self._on_call, (args, kwargs))

    def __getitem__(self, key: Any) -> "StandIn":
        return self

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __enter__(self) -> "StandIn":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __mro_entries__(self, bases: Any) -> tuple[type, ...]:
        return ()

    def __repr__(self) -> str:
        return f"<{self._path}>"

    def __reduce__(self) -> Any:
        """The script's own lowerings get the real thing in the worker."""
        return _real, (self._path, self._call)


def made_by(value: Any, name: str) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
    """The arguments, if the value came from calling something of that name."""
    is_made = isinstance(value, StandIn) and value._path.endswith(f".{name}")
    return value._call if is_made else None


def name_of(value: StandIn) -> str:
    return value._path.rpartition(".")[2]


def _real(path: str, call: Any) -> Any:
    package, *names = path.split(".")
    found: Any = importlib.import_module(package)
    for name in names:
        is_submodule = inspect.ismodule(found) and not hasattr(found, name)
        found = (
            importlib.import_module(f"{found.__name__}.{name}")
            if is_submodule
            else getattr(found, name)
        )
    return found(*call[0], **call[1]) if call else found


def importer(on_call: OnCall) -> Callable[..., Any]:
    """An `__import__` for the script alone, so that `sys.modules` stays as it is."""

    def import_(
        name: str, scope: Any = None, inner: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        package = name.partition(".")[0]
        if level or package not in PACKAGES:
            return builtins.__import__(name, scope, inner, fromlist, level)
        return StandIn(name if fromlist else package, on_call)

    return import_
