"""Runs the whole program through the converter, and accounts for any disagreement."""

from typing import Any

from torch import fx

from explorer.capture.graph import ancestors, node_type, producer, result_nodes
from explorer.capture.reference import Missing, Reference
from explorer.diagnose import memory, tolerance
from explorer.diagnose.case import Case
from explorer.diagnose.ops import OpChecker, record_failed_run
from explorer.diagnose.results import Difference, differences, undefined_source
from explorer.report.model import Unchecked, Values

WHOLE_PROGRAM = "the whole program"

_IN_CONTEXT = "Within the whole program: "


def check_program(case: Case, checker: OpChecker, reference: Reference) -> None:
    """Follows the check of the indexing ops, whose finished pass is `reference`."""
    ledger, output = case.ledger, case.graph.output
    others = [
        node
        for node in case.graph.nodes
        if node.op == "call_function" and producer(node) is node
        if ledger.nodes[node.name].role == "op" and not ledger.nodes[node.name].indexing
    ]

    def check_other_ops() -> None:
        settled = ledger.verified | {entry.node for entry in ledger.unchecked}
        if remaining := [node for node in others if node.name not in settled]:
            checker.check(remaining, "Running the other ops")

    if reason := _obstacle(case, checker, reference):
        ledger.unchecked.append(Unchecked(WHOLE_PROGRAM, reason, output.name))
        check_other_ops()
        return

    case.progress("Running the whole program", 0, 0)
    outcome = case.session.run_program(case.captured.values, confirm=not ledger.faulty)
    if not isinstance(outcome, list):
        check_other_ops()
        if ledger.faulty:
            reason = "it fails to build or run, as the findings lead one to expect"
            ledger.unchecked.append(Unchecked(WHOLE_PROGRAM, reason, output.name))
        else:
            record_failed_run(case, output, outcome, WHOLE_PROGRAM)
        return

    expected = reference.values[output.name]
    compared = list(differences(case.graph.results, expected, outcome, case.converter))
    wrong = [entry for entry in compared if isinstance(entry, Difference)]
    agreeing = [entry for entry in compared if isinstance(entry, Values)]
    if not wrong:
        rule = next((entry.rule for entry in agreeing if entry.rule != "exactly"), "exactly")
        ledger.nodes[output.name].values = Values(sum(entry.total for entry in agreeing), 0, rule)
        ledger.verified.add(output.name)
        # Among large elements, a small one agrees whatever it is, and so vouches for no op.
        strictly = differences(case.graph.results, expected, outcome, case.converter, strict=True)
        loose = [entry.result for entry in strictly if isinstance(entry, Difference)]
        results = [result for result in case.graph.results if isinstance(result, fx.Node)]
        vouched_for = {node.name for node in ancestors(results) - ancestors(loose)}
        ledger.verified |= vouched_for - {entry.node for entry in ledger.unchecked}
        check_other_ops()
        return

    ledger.nodes[output.name].values = wrong[0].values
    check_other_ops()
    if _unexplained(case, wrong):
        _look_inside(case, checker, reference, outcome, wrong)


def _obstacle(case: Case, checker: OpChecker, reference: Reference) -> str | None:
    for finding in case.ledger.findings:
        if finding.kind not in ("capture", "value"):
            return f"it cannot be right while {finding.node} has a {finding.kind} finding"
    if not any(isinstance(result, fx.Node) for result in case.graph.results):
        return "it returns no tensor"
    for expected in reference.values[case.graph.output.name]:
        if isinstance(expected, Missing):
            return expected.reason
    return next(
        filter(None, (checker.too_large(n, reference.sizes) for n in case.graph.nodes)), None
    )


def _unexplained(case: Case, wrong: list[Difference]) -> list[Difference]:
    faulty = case.ledger.faulty
    return [d for d in wrong if faulty.isdisjoint(node.name for node in ancestors([d.result]))]


def _look_inside(
    case: Case,
    checker: OpChecker,
    reference: Reference,
    outputs: list[Any],
    wrong: list[Difference],
) -> None:
    """Every op is right alone. Judge each on the inputs that it got within the converted program.

    That tells a fault that only shows in context from rounding that a later op amplifies.
    """
    ledger, output = case.ledger, case.graph.output
    first = _unexplained(case, wrong)[0]
    upstream = ancestors(difference.result for difference in _unexplained(case, wrong))
    inner = [n for n in case.graph.nodes if n in upstream and n.op == "call_function"]
    inner = [node for node in inner if node_type(node).is_tensor]
    total = sum(memory.size_in_bytes(node_type(node), reference.sizes) for node in inner)
    case.progress("Looking inside the whole program", 0, 0)
    seen = None
    if total <= checker.memory_limit:
        seen = case.session.run_program(case.captured.values, [node.name for node in inner])
    if not isinstance(seen, list):
        if tolerance.is_exact(first.result):
            _blame_program(case, first)
        else:
            reason = "it differs, and is too large or slow to tell a fault from rounding"
            words = first.words.rstrip(".")
            ledger.unchecked.append(Unchecked(WHOLE_PROGRAM, f"{reason}. {words}", output.name))
        return

    converted = dict(zip(inner, seen, strict=True))
    following = checker.reference()
    for node in following:
        results = result_nodes(node)
        if producer(node) is node and results and all(result in converted for result in results):
            freedom = checker.freedom(node, following)
            if isinstance(following.values[node.name], Missing):
                break
            if freedom is None or freedom.allows:
                got = [converted[result] for result in results]
                if checker.judge(node, following, got, freedom, _IN_CONTEXT) is None:
                    return
        if node in converted:
            following.set(node, converted[node].to(node.meta["val"].dtype))
    else:
        ended = following.values[output.name]
        for entry in differences(case.graph.results, ended, outputs, case.converter):
            if not isinstance(entry, Difference) or entry.result not in upstream:
                continue
            if not undefined_source(case, entry.result):
                _blame_program(case, first)
                return
    cause = undefined_source(case, first.result) or "rounding errors build up from op to op"
    reason = f"no op was found wrong, but its results cannot be compared: {cause}. {first.words}"
    ledger.unchecked.append(Unchecked(WHOLE_PROGRAM, reason.rstrip("."), output.name))


def _blame_program(case: Case, difference: Difference) -> None:
    output = case.graph.output.name
    if cause := undefined_source(case, difference.result):
        case.ledger.unchecked.append(Unchecked(WHOLE_PROGRAM, cause, output))
        return
    case.ledger.find(
        "value" if difference.values else "shape",
        output,
        f"No op is wrong alone, but the whole program is. {difference.words}",
        values=difference.values,
        source=case.ledger.nodes[difference.result.name].source,
    )
