"""Finds out why a whole program's results differ from PyTorch's."""

from collections.abc import Callable
from typing import Any

from torch import fx

from explorer.capture.graph import ancestors, node_type, producer, result_nodes
from explorer.capture.reference import Missing, Reference
from explorer.converters.protocol import Harm
from explorer.diagnose import branches, memory, narrowing, rounding, tolerance
from explorer.diagnose.case import Case
from explorer.diagnose.judge import Judge
from explorer.diagnose.results import Difference, differences, together, undefined_source
from explorer.report.model import Unchecked, Values

WHOLE_PROGRAM = "the whole program"

IN_CONTEXT = "Within the whole program: "
NO_OP_IS_WRONG = "No op is wrong alone, but the whole program is. "
_AS_FREE = "to within rounding, and what PyTorch leaves open"


def unexplained(case: Case, wrong: list[Difference]) -> list[Difference]:
    faulty = case.ledger.faulty
    return [d for d in wrong if faulty.isdisjoint(node.name for node in ancestors([d.result]))]


def accept(case: Case, compared: list[Difference | Values]) -> None:
    """The program's results are right, though some may differ from PyTorch's."""
    ledger, output = case.ledger, case.graph.output.name
    if ledger.doubt:
        reason = "it agrees with the captured graph, but that differs from eager PyTorch"
        ledger.unchecked.append(Unchecked(WHOLE_PROGRAM, reason, output))
        return
    ledger.nodes[output].values = as_agreeing(case, compared)
    ledger.verified.add(output)


def as_agreeing(case: Case, compared: list[Difference | Values]) -> Values:
    """One count for results that are all right. A note says why those that differ are."""
    counts = [each for each in compared if isinstance(each, Values)]
    for each in compared:
        if isinstance(each, Difference) and each.values:
            counts.insert(0, Values(each.values.total, 0, _AS_FREE))
            why = undefined_source(case, each.result) or "both round, each in its own way"
            note = f"A result differs from PyTorch's and is right too: {why}."
            case.ledger.notes += [note] * (note not in case.ledger.notes)
    return together(counts)


def is_right(
    case: Case,
    judge: Judge,
    reference: Reference,
    outputs: list[Any],
    wrong: list[Difference],
    run_returning: Callable[[list[str]], object],
) -> bool:
    """Whether results that differ are right all the same. If not, a finding or a gap says why.

    `run_returning` runs the program again, and gives a list of the values of the nodes named.
    """
    ledger, output = case.ledger, case.graph.output
    is_faultless = not ledger.faulty
    case.progress("Computing the program in float64", 0, 0)
    wrong = rounding.beyond_rounding(case.graph, case.captured.values, unexplained(case, wrong))
    if not wrong:
        return is_faultless
    upstream = ancestors(difference.result for difference in wrong)
    inner = [n for n in case.graph.nodes if n in upstream and n.op == "call_function"]
    inner = [node for node in inner if node_type(node).is_tensor]
    total = sum(memory.size_in_bytes(node_type(node), reference.sizes) for node in inner)
    case.progress("Looking inside the whole program", 0, 0)
    seen = None
    if total <= judge.guard.limit:
        seen = run_returning([node.name for node in inner])
    if not isinstance(seen, list):
        if certain := [each for each in wrong if _cannot_be_rounding(case, each)]:
            blame_program(case, first_defined(case, certain))
        else:
            reason = "it differs, and is too large or slow to tell a fault from rounding"
            gap = Unchecked(WHOLE_PROGRAM, f"{reason}. {wrong[0].brief}", output.name)
            ledger.unchecked.append(gap)
        return False
    converted = dict(zip(inner, seen, strict=True))
    return (
        _follows(case, judge, converted, outputs, wrong)
        and not rounding.blame_imprecise(case, judge, converted, wrong)
        and is_faultless
    )


def _cannot_be_rounding(case: Case, difference: Difference) -> bool:
    """Its error is far beyond PyTorch's own, which only a threshold could make of rounding."""
    if not difference.values or tolerance.is_exact(difference.result):
        return True
    return "float32" not in case.entry.narrows and tolerance.is_continuous(difference.result)


def _follows(
    case: Case,
    judge: Judge,
    converted: dict[fx.Node, Any],
    outputs: list[Any],
    wrong: list[Difference],
) -> bool:
    """Whether each op is right on the inputs that it got, and the results follow from the ops.

    Then the run is one that PyTorch could have made. That tells a fault which only shows in
    context from ties, and from rounding that a later op amplifies.
    """
    unjudged: list[str] = []
    following = judge.reference()
    for node in following:
        results = result_nodes(node)
        if producer(node) is node and results and all(result in converted for result in results):
            if isinstance(missing := following.values[node.name], Missing):
                unjudged.append(missing.reason)
                break
            freedom, got = judge.freedom(node, following), [converted[each] for each in results]
            reason = freedom.reason if freedom and not freedom.allows else None
            reason = reason or narrowing.overflow(case, node, following)
            if not reason and branches.is_cond(node):
                reason = branches.excuse(node, following, got)
            if reason:
                unjudged.append(f"it depends on {node.name}, and {reason}")
            elif judge.compare(node, following, got, freedom, IN_CONTEXT) is None:
                return False
        if node in converted:
            following.set(node, converted[node].to(node.meta["val"].dtype))
    else:
        graph, narrows = case.graph, case.entry.narrows
        ended, masks = following.values[graph.output.name], following.unwritten
        compared = differences(graph.results, ended, outputs, "", narrows=narrows, unwritten=masks)
        astray = {each.result for each in compared if isinstance(each, Difference)}
        if others := [each for each in wrong if each.result in astray]:
            blame_program(case, first_defined(case, others))
            return False
    if unjudged:
        reason = f"no op was found wrong, but its results cannot be compared: {unjudged[0]}"
        gap = Unchecked(WHOLE_PROGRAM, f"{reason}. {wrong[0].brief}", case.graph.output.name)
        case.ledger.unchecked.append(gap)
    return not unjudged


def first_defined(case: Case, wrong: list[Difference]) -> Difference:
    """A result that has several right values must not hide one that is wrong."""
    return min(wrong, key=lambda each: bool(each.values and undefined_source(case, each.result)))


def record_harm(case: Case, name: str | None, harm: Harm, wrong: list[Difference]) -> None:
    """The op is right alone, and wrong at the precision of the whole program."""
    ledger, output = case.ledger, case.graph.output.name
    is_explained = name in ledger.faulty if name else ledger.faulty
    if not is_explained:
        values = ledger.nodes[output].values = wrong[0].values if wrong else None
        words = harm.in_words(wrong[0].words if wrong else None)
        ledger.find("value", name or output, words, values=values, cause=harm.cause)


def blame_program(case: Case, difference: Difference, setting: str = NO_OP_IS_WRONG) -> None:
    output = case.graph.output.name
    if cause := undefined_source(case, difference.result):
        case.ledger.unchecked.append(Unchecked(WHOLE_PROGRAM, cause, output))
        return
    case.ledger.find(
        "value" if difference.values else "shape",
        output,
        setting + difference.words,
        values=difference.values,
        source=case.ledger.nodes[difference.result.name].source,
    )
