"""Compares symbolic shapes, matching the converter's symbols to PyTorch's across the graph."""

import dataclasses
from dataclasses import dataclass

import sympy

from explorer.capture.graph import SymbolicDim, SymbolicType
from explorer.capture.symbols import Assignment, Symbols, data_dependent
from explorer.report.model import Match
from explorer.report.shape import DATA_DEPENDENT, AxisPair, Dim, Shape, ValueType, align


@dataclass(frozen=True)
class ShapeDiff:
    match: Match
    expected: Shape | None
    actual: Shape | None
    axes: list[AxisPair]
    witness: str = ""  # sizes at which two formulas give different numbers


def worst(matches: list[Match]) -> Match:
    order: list[Match] = ["agree", "less precise", "diverge"]
    return max(matches, key=order.index, default=order[0])


class ShapeMatcher:
    """Feed it nodes in graph order: a converter's symbol means what it first stood for."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._meaning: dict[str, sympy.Expr] = {symbol.name: symbol for symbol in symbols.example}
        self._verdicts: dict[tuple[sympy.Expr, sympy.Expr], tuple[Match, str]] = {}

    def learn(self, expected: SymbolicType, actual: SymbolicType) -> None:
        wanted, got = ((*(t.dims or ()), t.scalar) for t in (expected, actual))
        if len(wanted) == len(got):
            for size, dim in zip(wanted, got, strict=True):
                if size is not None and dim is not None and dim.is_Symbol:
                    self._meaning.setdefault(dim.name, size)

    def compare(self, expected: SymbolicType, actual: SymbolicType) -> ShapeDiff:
        self.learn(expected, actual)
        if expected.dims is None:
            return ShapeDiff("agree", None, self.display(actual).shape, [])
        wanted = Shape(map(self._symbols.display, expected.dims))
        if actual.dims is None:
            return ShapeDiff("less precise" if actual.is_tensor else "diverge", wanted, None, [])
        got = [self._display(dim) for dim in actual.dims]
        if len(wanted) != len(got):
            return ShapeDiff("diverge", wanted, Shape(got), align(wanted, Shape(got)))
        verdicts = [
            self._compare_dim(*pair) for pair in zip(expected.dims, actual.dims, strict=True)
        ]
        matches = [match for match, _ in verdicts]
        # Equal formulas get one spelling, so that only real differences show.
        shown = Shape(
            w if m == "agree" else g for w, g, m in zip(wanted, got, matches, strict=True)
        )
        axes = [AxisPair(axis, axis, match == "diverge") for axis, match in enumerate(matches)]
        witness = next((witness for _, witness in verdicts if witness), "")
        return ShapeDiff(worst(matches), wanted, shown, axes, witness)

    def display(self, actual: SymbolicType, diff: ShapeDiff | None = None) -> ValueType:
        shape = None if actual.dims is None else Shape(map(self._display, actual.dims))
        shown = ValueType(shape, actual.dtype or "unknown", actual.is_tensor)
        return dataclasses.replace(shown, shape=diff.actual) if diff else shown

    def values(self, sizes: Assignment) -> dict[str, int]:
        """The value of each of the converter's symbols that PyTorch's `sizes` determine."""
        known = {name: expr.xreplace(sizes) for name, expr in self._meaning.items()}
        return {name: int(value) for name, value in known.items() if value.is_Integer}

    def in_torch_symbols(self, dim: SymbolicDim) -> SymbolicDim:
        if dim is None or any(symbol.name not in self._meaning for symbol in dim.free_symbols):
            return None
        return dim.xreplace({symbol: self._meaning[symbol.name] for symbol in dim.free_symbols})

    def _display(self, dim: SymbolicDim) -> Dim:
        translated = self.in_torch_symbols(dim)
        if dim is None or (dim.is_Symbol and translated is not None and translated.is_Integer):
            return None
        return DATA_DEPENDENT if translated is None else self._symbols.display(translated)

    def _compare_dim(self, expected: SymbolicDim, actual: SymbolicDim) -> tuple[Match, str]:
        translated = self.in_torch_symbols(actual)
        if expected is None or actual is None or translated is None:
            return "less precise", ""
        if translated == expected:
            return "less precise" if expected.is_Integer and not actual.is_Integer else "agree", ""
        if data_dependent(translated) and data_dependent(translated) != data_dependent(expected):
            return "less precise", ""  # sizes from different data may well be equal
        if (expected, translated) not in self._verdicts:
            self._verdicts[expected, translated] = self._try_sizes(expected, translated)
        return self._verdicts[expected, translated]

    def _try_sizes(self, expected: sympy.Expr, actual: sympy.Expr) -> tuple[Match, str]:
        """Two formulas are the same size if they agree wherever the program allows."""
        symbols = expected.free_symbols | actual.free_symbols
        # PyTorch's formulas assume that a size is at least 2, but none fixes it to a number.
        smallest = 0 if actual.is_Integer and expected.is_Symbol else 2
        match: Match = "less precise"
        for sample in self._symbols.samples(symbols, smallest=smallest):
            try:
                wanted, got = expected.xreplace(sample), actual.xreplace(sample)
            except ArithmeticError:
                continue
            if not (wanted.is_Integer and got.is_Integer):
                continue
            if wanted != got:
                if not symbols or any(map(data_dependent, symbols)):
                    return "diverge", ""
                sizes = sorted(f"{self._symbols.display(s)} = {sample[s]}" for s in symbols)
                return "diverge", f"With {', '.join(sizes)}, that is {got} for {wanted}."
            match = "agree"
        return match, ""
