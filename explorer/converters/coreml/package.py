"""Opens a `.mlpackage`, and works out which argument each of its inputs is."""

import json
import logging
from pathlib import Path
from typing import Any

import coremltools as ct
import torch
from coremltools.converters.mil.frontend.milproto.load import load as read_mil
from coremltools.converters.mil.mil.types.symbolic import is_symbolic

from explorer.converters.coreml import gaps
from explorer.converters.coreml.options import Argument, require_taken, shapes_in
from explorer.converters.coreml.runtime import Model, require_valid
from explorer.converters.coreml.states import States
from explorer.converters.coreml.types import is_state
from explorer.converters.sizes import Size
from explorer.errors import ExplorerError, first_line
from explorer.indexing.rules.story import count
from explorer.report.model import Unchecked

_KINDS = {"neuralNetwork": "a neural network", "pipeline": "a pipeline of models"}
_DIALECT = "com.github.apple.coremltools.source_dialect"
_RANK_0 = "_wrapped_as_tensor_for_coreml"


class Package:
    """`inputs` and `weights` are the program's, by name."""

    def __init__(self, path: str, inputs: dict[str, Any], weights: dict[str, Any]) -> None:
        logging.getLogger("coremltools").setLevel(logging.CRITICAL)
        self._name, self._weights = Path(path).name, weights
        try:
            file = _model_file(Path(path))
            self._spec = ct.utils.load_spec(str(file))
        except Exception as error:
            raise ExplorerError(
                f"{self._name} is no Core ML model ({first_line(error)})."
            ) from None
        self._path, self._functions = path, self._read(file.parent / "weights")
        self._inputs = {name: x for name, x in inputs.items() if torch.is_tensor(x)}
        self._models: dict[str, Model] = {}
        self._states: dict[Model, States] = {}
        self.model = self.function(None)
        dialect = self._spec.description.metadata.userDefined.get(_DIALECT, "")
        self.is_exported = dialect.startswith("TorchExport")

    def _read(self, weights: Path) -> dict[str, Any]:
        kind = str(self._spec.WhichOneof("Type"))
        if kind != "mlProgram":
            what = next((words for key, words in _KINDS.items() if key in kind), "no ML program")
            raise ExplorerError(
                f"{self._name} holds {what}, which has no MIL to examine. Leave artifact= out, "
                "and pass the options that it was converted with."
            )
        try:
            mil = read_mil(self._spec, self._spec.specificationVersion, str(weights))
        except Exception as error:
            raise ExplorerError(
                f"coremltools {ct.__version__} cannot read {self._name} ({first_line(error)})."
            ) from None
        return dict(mil.functions)

    def function(self, name: str | None) -> Model:
        name = name or getattr(self._spec.description, "defaultFunctionName", "") or "main"
        if name not in self._functions:
            raise ExplorerError(
                f"{self._name} has no function {name!r}, only {[*self._functions]}."
            )
        return self._models.setdefault(name, Model(self._functions[name], self._spec, self._path))

    def states(self, model: Model) -> States:
        return self._states.setdefault(model, States([*map(self._state, model.states)]))

    def takers(self, model: Model) -> list[Any]:
        """For each of the program's tensors, the input that takes it."""
        variables = [v for v in model.function.inputs.values() if not is_state(v)]
        if len(variables) != len(self._inputs):
            raise ExplorerError(
                f"{self._name} takes {count(len(variables), 'input')} "
                f"({', '.join(v.name for v in variables)}), but the program is given "
                f"{count(len(self._inputs), 'tensor')}."
            )
        named = {variable.name.removesuffix(_RANK_0): variable for variable in variables}
        return [*map(named.get, self._inputs)] if named.keys() == self._inputs.keys() else variables

    def arguments(self, model: Model, tensors: list[Any], states: list[Any]) -> list[Any] | None:
        """In the model's order. None if it takes or gives more than tensors."""
        inputs = dict(zip(self._inputs, tensors, strict=True))
        description = self._description(model)
        features = {feature.name: feature.type for feature in description.input}
        given = dict(zip(model.states, states, strict=True))
        for variable, (name, tensor) in zip(self.takers(model), inputs.items(), strict=True):
            given[variable] = tensor
            shapes = shapes_in(features[variable.name].multiArrayType) or [variable.shape]
            argument = Argument(name, tuple(tensor.shape), tensor.dtype)
            require_taken(argument, shapes, variable.dtype, f"{variable.name} of {self._name}")
        kinds = {f.type.WhichOneof("Type") for f in (*description.input, *description.output)}
        if kinds != {"multiArrayType"}:
            return None
        return [given[v] for v in model.function.inputs.values()]

    def sizes(self) -> list[Size]:
        """The limits of the symbols in the default function's inputs."""
        found = []
        for feature in self._description(self.model).input:
            shapes = shapes_in(feature.type.multiArrayType)
            symbols = self.model.function.inputs[feature.name].shape
            for symbol, sizes in zip(symbols, zip(*shapes, strict=False), strict=False):
                if isinstance(size := sizes[0], ct.RangeDim):
                    high = size.upper_bound if size.upper_bound >= 0 else None
                    found.append(Size(str(symbol), size.lower_bound, high))
                elif is_symbolic(symbol):
                    found.append(Size(str(symbol), min(sizes), max(sizes), sizes))
        return found

    def _description(self, model: Model) -> Any:
        several = getattr(self._spec.description, "functions", ())
        own = (each for each in several if self._functions[each.name] is model.function)
        return next(own, self._spec.description)

    def unchecked(self, keywords: dict[str, Any]) -> list[Unchecked]:
        """Raises if the arguments or the keywords do not fit, even where nothing is run."""
        loading = dict(keywords)
        model = self.function(loading.pop("function_name", None))
        require_valid(loading)
        first = self.states(model).first
        self.arguments(model, [*self._inputs.values()], first)
        named = {state.name: value for state, value in zip(model.states, first, strict=True)}
        return [*gaps.of_running(named, loading)]

    def _state(self, variable: Any) -> torch.Tensor:
        """A package holds no value for it, so that of the buffer whose name it has."""
        named = {name.replace(".", "_"): weight for name, weight in self._weights.items()}
        buffer = named.get(variable.name)
        fits = buffer is not None and buffer.shape == variable.shape
        return buffer if fits else torch.zeros(variable.shape)  # type: ignore[return-value]


def _model_file(path: Path) -> Path:
    """coremltools would rewrite the manifest of a package that it opens."""
    if not path.is_dir():
        return path
    manifest = json.loads((path / "Manifest.json").read_text())
    return Path(path, "Data", manifest["itemInfoEntries"][manifest["rootModelIdentifier"]]["path"])
