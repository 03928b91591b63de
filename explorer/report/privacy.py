"""Takes out of a text what its author may not want to post."""

import dataclasses
import os
import re
from pathlib import PureWindowsPath

from explorer.report.model import Finding, RecipeInfo, Report, Source, Unchecked

# A folder's name may hold spaces, as in "C:\Users\Ada Lovelace\", but not at its start.
_FOLDERS = re.compile(
    r"""(?:(?<![\w/\\.)\]>~-])|(?<=-[IL]))
        (?:file://|~|\.{1,2}|[A-Za-z]:)?(?:/|\\+)
        (?:[^\s/\\:*?"'<>|,;]+(?:[ ][^\s/\\:*?"'<>|,;]+){0,3}[/\\]+)+""",
    re.VERBOSE,
)
_FRACTIONS = re.compile(r"(?<![\w.])\d+\.\d+(e[+-]?\d+)?(?!\.?\d)")
_PACKAGE = re.compile(r".*-packages[/\\](.*)")


def redacted(report: Report) -> Report:
    """Without local paths, and without elements that may be weights."""
    private: set[str | None] = set()
    # The files of release 0.1.0 have no recipe. They quote elements in gaps, and mark no input.
    is_unmarked = report.recipe is None
    roles = ["weight", *["input"] * (report.weights_as_inputs or is_unmarked)]
    for node in report.nodes:
        if node.role in roles or node.op.startswith("nn.") or private.intersection(node.inputs):
            private.add(node.name)
    private |= {None} if private or not report.nodes else set()  # a finding on no node

    outputs = {None, *(node.name for node in report.nodes if node.role == "output")}

    def reason(gap: Unchecked) -> str:
        may_quote = is_unmarked and private and gap.node in outputs
        return _clean(gap.reason.partition(". ")[0] if may_quote else gap.reason, bool(private))

    return dataclasses.replace(
        report,
        title=without_paths(report.title),
        nodes=[dataclasses.replace(node, source=_source(node.source)) for node in report.nodes],
        findings=[_finding(each, private=each.node in private) for each in report.findings],
        unchecked=[dataclasses.replace(gap, reason=reason(gap)) for gap in report.unchecked],
        notes=[*map(without_paths, report.notes)],
        recipe=report.recipe and _recipe(report.recipe, bool(private)),
    )


def _finding(finding: Finding, *, private: bool) -> Finding:
    message = f"{finding.values.tally()}." if private and finding.values else finding.message
    return dataclasses.replace(
        finding,
        message=_clean(message, private),
        detail=_FRACTIONS.sub("…", finding.detail) if private else finding.detail,
        file=finding.file and PureWindowsPath(finding.file).name,
        source=_source(finding.source),
        values=None if private else finding.values,
    )


def _clean(text: str, private: bool) -> str:
    """An error may print a constant, and an option may be one."""
    return without_paths(_FRACTIONS.sub("…", text) if private else text)


def _recipe(recipe: RecipeInfo, private: bool) -> RecipeInfo:
    options, runtime = (
        {key: _clean(value, private) for key, value in keywords.items()}
        for keywords in (recipe.options, recipe.runtime)
    )
    return dataclasses.replace(recipe, options=options, runtime=runtime)


def _source(source: Source | None) -> Source | None:
    if source is None:
        return None
    text = without_paths(source.text)
    return dataclasses.replace(
        source,
        label=PureWindowsPath(source.label).name,  # which knows both separators
        text=text,
        expression=without_paths(source.expression),
        columns=source.columns if text == source.text else None,
    )


def without_paths(text: str) -> str:
    """A file keeps its name, and its place in an installed package."""
    if len(home := os.path.expanduser("~")) > 1:  # noqa: PTH111, which raises if there is none
        text = re.sub(rf"{re.escape(home)}(?![\w/\\-])", "~", text)  # it names its owner
    return _FOLDERS.sub(lambda found: _within_package(found[0]), text)


def _within_package(folders: str) -> str:
    inside = _PACKAGE.fullmatch(folders)
    return inside[1] if inside else ""
