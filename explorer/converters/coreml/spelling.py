"""coremltools' objects as Python text, and on their way to the worker.

This runs in the user's process, and loads neither torch nor coremltools.
"""

import enum
import inspect
import pkgutil
import sys
from collections import Counter
from typing import Any

ALIASES = {"ct": "coremltools", "coremltools": "coremltools"}

_ENUMS = {
    "AvailableTarget": "target",
    "ComputePrecision": "precision",
    "ColorLayout": "colorlayout",
}
_PIPELINES = "DEFAULT", "EMPTY", "CLEANUP", "DEFAULT_PALETTIZATION", "DEFAULT_PRUNING"
# For each class, the keywords that it keeps under their own names, with their defaults.
_FIELDS: dict[str, dict[str, Any]] = {
    "TensorType": {"name": None, "shape": None, "dtype": None, "default_value": None},
    "ImageType": {
        **dict.fromkeys(["name", "shape", "bias", "color_layout", "channel_first"]),
        "scale": 1.0,
        "grayscale_use_uint8": False,
    },
    "StateType": {"wrapped_type": None, "name": None},
    "RangeDim": {"lower_bound": None, "upper_bound": None},
    "EnumeratedShapes": {"shapes": None},
    "ClassifierConfig": {
        "class_labels": None,
        "predicted_feature_name": "classLabel",
        "predicted_probabilities_output": None,
    },
}


def reduce(value: Any) -> Any:
    """MIL makes its dtypes inside functions, so pickle would send a class that equals none."""
    if isinstance(value, type) and _is_theirs(value) and "<locals>" in value.__qualname__:
        for name, member in vars(sys.modules[value.__module__]).items():
            if member is value:
                return pkgutil.resolve_name, (f"{value.__module__}:{name}",)
    return NotImplemented


def spell(value: Any) -> str | None:
    """With `ct` and `np` for the modules. None if it is not theirs, or holds a function."""
    found = entries_of(value)
    if not any(_is_theirs(type(each)) for each in found):
        return None
    shapes = (getattr(getattr(each, "shape", None), "shape", ()) for each in found)
    uses = Counter(id(size) for shape in shapes for size in shape)
    try:
        return _Speller({key for key, times in uses.items() if times > 1}).text(value)
    except _NoTextError:
        return None


class _NoTextError(Exception):
    pass


def entries_of(value: Any) -> list[Any]:
    """Declarations may be nested, as a program's arguments are."""
    if isinstance(value, list | tuple):
        return [entry for part in value for entry in entries_of(part)]
    return [value]


def _is_theirs(kind: type) -> bool:
    return str(kind.__module__).partition(".")[0] == "coremltools"


class _Speller:
    def __init__(self, shared: set[int]) -> None:
        self._shared = shared  # one `RangeDim` in two places says that the sizes are equal
        self._names: dict[int, str] = {}

    def text(self, value: Any) -> str:
        kind = type(value).__name__
        if isinstance(value, list | tuple):
            parts = ", ".join(map(self.text, value))
            return (
                f"[{parts}]" if isinstance(value, list) else f"({parts}{',' * (len(value) == 1)})"
            )
        if isinstance(value, dict):
            return f"{{{', '.join(f'{k!r}: {self.text(v)}' for k, v in value.items())}}}"
        if isinstance(value, type) and _is_theirs(value):
            name = sys.modules["coremltools"].converters.mil.mil.types.builtin_to_string(value)
            return f"np.{name.replace('fp', 'float').replace('bool', 'bool_')}"
        if kind == "ndarray":  # a default value, whose elements are all the same
            return f"np.full({value.shape}, {value.flat[0].item()!r}, np.{value.dtype})"
        if inspect.isroutine(value):
            raise _NoTextError
        if not _is_theirs(type(value)):
            return repr(value.item() if hasattr(value, "item") else value)
        if isinstance(value, enum.Enum):
            return f"ct.{_ENUMS.get(kind, kind)}.{value.name}"
        if kind == "Shape":
            return self._shape(value)
        if kind == "PassPipeline":
            return self._pipeline(value)
        if kind == "FP16ComputePrecision":
            selector = value.op_selector and f"op_selector={self.text(value.op_selector)}"
            return f"ct.transform.{kind}({selector or ''})"
        if kind not in _FIELDS:
            raise _NoTextError
        return self._made(value, kind)

    def _made(self, value: Any, kind: str) -> str:
        if id(value) in self._names:
            return self._names[id(value)]
        given = {key: getattr(value, key, usual) for key, usual in _FIELDS[kind].items()}
        usual = _FIELDS[kind]
        given = {
            k: v for k, v in given.items() if v is not None and (usual[k] is None or v != usual[k])
        }
        if kind == "RangeDim" and value.default != value.lower_bound:
            given["default"] = value.default
        if kind == "EnumeratedShapes" and tuple(value.default) != value.shapes[0].default:
            given["default"] = tuple(value.default)
        text = f"ct.{kind}({', '.join(f'{key}={self.text(each)}' for key, each in given.items())})"
        if id(value) not in self._shared:
            return text
        name = self._names[id(value)] = f"size_{len(self._names)}"
        return f"({name} := {text})"

    def _shape(self, shape: Any) -> str:
        sizes = self.text(shape.shape)
        if shape.default == tuple(getattr(size, "default", size) for size in shape.shape):
            return sizes
        return f"ct.Shape({sizes}, default={self.text(shape.default)})"

    def _pipeline(self, pipeline: Any) -> str:
        passes, options = pipeline.passes, _options_of(pipeline)
        for name in filter(lambda name: hasattr(type(pipeline), name), _PIPELINES):
            known = getattr(type(pipeline), name)
            if (known.passes, _options_of(known)) == (passes, options):
                return f"ct.PassPipeline.{name}"
        usual = type(pipeline).DEFAULT.passes
        removed = [name for name in dict.fromkeys(usual) if name not in passes]
        names = repr(passes)
        if passes == [name for name in usual if name not in removed]:
            names = f"[p for p in ct.PassPipeline.DEFAULT.passes if p not in {removed!r}]"
        text = f"ct.PassPipeline({'' if passes == usual else names})"
        calls = [f"pipeline.set_options({k!r}, {self.text(v)})" for k, v in options.items()]
        return f"(pipeline := {text}, {', '.join(calls)})[0]" if calls else text


def _options_of(pipeline: Any) -> dict[str, dict[str, Any]]:
    return {
        name: {option.option_name: option.option_val for option in options}
        for name, options in pipeline.get_all_options().items()
    }
