"""A report as other recipes and converters would have made it."""

from dataclasses import replace

from explorer.report.model import ConverterInfo, RecipeInfo


def with_recipe(report, text="'a'"):
    options = {"dynamo": "False", "opset_version": "17"}
    return replace(report, recipe=RecipeInfo(options, {"providers": text}, environment="old"))


def unlisted(report):
    """From a converter of two functions, which tells nothing of its IR."""
    unknown = {"actual": None, "result": [], "match": None, "axes": [], "low_level_ir": None}
    return replace(
        report,
        converter=ConverterInfo("mine", "mine", "IR", ""),
        nodes=[replace(node, **unknown) for node in report.nodes],
        bindings=[],
        ir_text="",
        runs_kernels=False,
        takes_lowerings=False,
    )
