"""Finds out why a whole program's results differ from PyTorch's."""

from collections.abc import Callable
from typing import Any

from explorer.capture.graph import ancestors, node_type, producer, result_nodes
from explorer.capture.reference import Missing, Reference
from explorer.converters.protocol import Harm
from explorer.diagnose import branches, memory, narrowing, tolerance
from explorer.diagnose.case import Case
from explorer.diagnose.judge import Judge
from explorer.diagnose.results import Difference, differences, undefined_source
from explorer.report.model import Unchecked

WHOLE_PROGRAM = "the whole program"

IN_CONTEXT = "Within the whole program: "
NO_OP_IS_WRONG = "No op is wrong alone, but the whole program is. "


def unexplained(case: Case, wrong: list[Difference]) -> list[Difference]:
    faulty = case.ledger.faulty
    return [d for d in wrong if faulty.isdisjoint(node.name for node in ancestors([d.result]))]


def look_inside(
    case: Case,
    judge: Judge,
    reference: Reference,
    outputs: list[Any],
    wrong: list[Difference],
    run_returning: Callable[[list[str]], object],
) -> None:
    """Judge each op on the inputs that it got within the converted program.

    That tells a fault that only shows in context from rounding that a later op amplifies.
    `run_returning` runs the program again, and gives a list of the values of the nodes named.
    """
    ledger, output = case.ledger, case.graph.output
    first = unexplained(case, wrong)[0]
    upstream = ancestors(difference.result for difference in unexplained(case, wrong))
    inner = [n for n in case.graph.nodes if n in upstream and n.op == "call_function"]
    inner = [node for node in inner if node_type(node).is_tensor]
    total = sum(memory.size_in_bytes(node_type(node), reference.sizes) for node in inner)
    case.progress("Looking inside the whole program", 0, 0)
    seen = None
    if total <= judge.guard.limit:
        seen = run_returning([node.name for node in inner])
    if not isinstance(seen, list):
        if tolerance.is_exact(first.result):
            blame_program(case, first)
        else:
            reason = "it differs, and is too large or slow to tell a fault from rounding"
            ledger.unchecked.append(
                Unchecked(WHOLE_PROGRAM, f"{reason}. {first.brief}", output.name)
            )
        return

    converted = dict(zip(inner, seen, strict=True))
    following = judge.reference()
    for node in following:
        results = result_nodes(node)
        if producer(node) is node and results and all(result in converted for result in results):
            freedom = judge.freedom(node, following)
            if isinstance(following.values[node.name], Missing):
                break
            if (freedom is None or freedom.allows) and not narrowing.overflow(
                case, node, following
            ):
                got = [converted[result] for result in results]
                if branches.is_cond(node) and branches.excuse(node, following, got):
                    pass
                elif judge.compare(node, following, got, freedom, IN_CONTEXT) is None:
                    return
        if node in converted:
            following.set(node, converted[node].to(node.meta["val"].dtype))
    else:
        ended = following.values[output.name]
        for entry in differences(case.graph.results, ended, outputs, case.converter):
            if not isinstance(entry, Difference) or entry.result not in upstream:
                continue
            if not undefined_source(case, entry.result):
                blame_program(case, first)
                return
    cause = undefined_source(case, first.result) or "rounding errors build up from op to op"
    reason = f"no op was found wrong, but its results cannot be compared: {cause}. {first.brief}"
    ledger.unchecked.append(Unchecked(WHOLE_PROGRAM, reason, output.name))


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
