"""Says what a converter lacks in an environment, and what to do about it."""

import contextlib
import platform
import re
import shlex
from collections.abc import Iterable, Iterator
from importlib import metadata

from explorer.converters import registry
from explorer.converters.entry import TORCHSCRIPT, ConverterEntry, Gap, release
from explorer.errors import ExplorerError
from explorer.report.finding import Finding
from explorer.worker import interpreter, inventory
from explorer.worker.pool import Lease
from explorer.worker.process import WorkerFaultError, WorkerStartError

Installed = dict[str, str]  # the version of each module, or ""

_FIRST_FOR_NUMPY_2 = {"torch": (2, 3)}
_FROM_SOURCE = re.compile(r"dev|\+g|a0\+")


class GapError(ExplorerError):
    """The environment is at fault, and not the conversion."""


# Asking an interpreter takes a moment. What it lacked is asked again, as it may be installed now.
_sufficient: dict[tuple[str, str | None], Installed] = {}


def lack(entry: ConverterEntry, python: str | None) -> str | None:
    """Why the converter cannot run there, where that shows without starting a worker."""
    key = entry.info.name, python
    if python and key in _sufficient:
        return None
    try:
        found = interpreter.installed(python, ["torch", "numpy", *_with_parents(entry)])
    except ExplorerError as error:
        return str(error)
    checks = _unfit, _missing, _wrong_torch, _wrong_numpy
    reason = next(filter(None, (check(entry, python, found) for check in checks)), None)
    if reason is None:
        _sufficient[key] = found
    return reason


def lack_of(name: str, python: str | None) -> str | None:
    try:
        return lack(registry.find(name), python)
    except ExplorerError as error:  # another package's entry that does not load
        return str(error)


def _found(entry: ConverterEntry, python: str | None) -> Installed:
    if reason := lack(entry, python):
        raise GapError(reason)
    return _sufficient[entry.info.name, python]


def keeps_graph_out(entry: ConverterEntry, python: str | None) -> str | None:
    """Why the graph that the hooks take cannot travel there, if so."""
    return _keeps_graph_out(entry, python, _found(entry, python))


def has_other_torch(python: str | None, entry: ConverterEntry) -> bool:
    return bool(python) and release(_found(entry, python)["torch"]) != release(_own_torch())


def unfamiliar(entry: ConverterEntry, python: str | None) -> str | None:
    """The versions there, if the hooks are not tested with one of them."""
    from explorer.capture.internals import FAMILIAR_RELEASE

    found = _found(entry, python)
    tested = {"torch": (FAMILIAR_RELEASE, FAMILIAR_RELEASE), **entry.needs.familiar}
    versions = {module: found[module] for module in tested if module in found}

    def is_tested(module: str, version: str) -> bool:
        first, last = tested[module]
        return first <= (release(version) or (-1, 0)) <= last and not _FROM_SOURCE.search(version)

    if is_tested("torch", _own_torch()) and all(is_tested(*each) for each in versions.items()):
        return None
    return " and ".join(f"{name} {v or 'built from source'}" for name, v in versions.items())


def gaps(entry: ConverterEntry) -> list[str]:
    """Those of this environment."""
    found = {m: v for m, v in _found(entry, None).items() if not inventory.is_broken_library(m)}
    return [_in_words(gap, None) for gap in entry.needs.gaps if gap.is_there(found)]


def refuse_gaps(entry: ConverterEntry, python: str | None, findings: Iterable[Finding]) -> None:
    for finding in findings:
        for gap in entry.needs.gaps:
            if gap.symptom in f"{finding.message}{finding.detail}":
                raise GapError(
                    f"The fault is in {_place(python)}, and not in the program: "
                    f"{_in_words(gap, python)}"
                )


def _in_words(gap: Gap, python: str | None) -> str:
    return f"{gap.problem} {_run(python, gap.remedy)}" if gap.remedy else gap.problem


def require_same_python(python: str | None, what: str) -> None:
    """For the user's own functions, which travel as bytecode."""
    if python is None:
        return
    theirs, ours = interpreter.version(python), platform.python_version()
    if release(theirs) != release(ours):
        raise ExplorerError(
            f"{what} cannot be sent from Python {ours} to {python}, which is Python "
            f"{theirs}. Build that environment with this Python."
        )
    if not interpreter.installed(python, ["cloudpickle"]):
        remedy = _run(python, "pip install cloudpickle")
        raise ExplorerError(f"{what} need cloudpickle, which {python} lacks. {remedy}")


def versions(lease: Lease) -> dict[str, str]:
    """What a report records of the worker's environment, besides the converter's own version."""
    if lease.python is None:
        return {}
    found = dict(lease.worker.versions)
    # The report's "torch" is the one that captured the program and gave the expected values.
    if (theirs := found.pop("torch", None)) not in (None, _own_torch()):
        found["converter's torch"] = str(theirs)
    return found


@contextlib.contextmanager
def explained(entry: ConverterEntry, python: str | None) -> Iterator[None]:
    """Around all use of a worker: a failure to start becomes an error that names the cause."""
    if reason := lack(entry, python):
        raise GapError(reason)
    try:
        yield
    except WorkerStartError as error:
        _sufficient.pop((entry.info.name, python), None)
        raise ExplorerError(lack(entry, python) or str(error)) from None
    except WorkerFaultError as fault:
        theirs = _sufficient.get((entry.info.name, python), {}).get("torch")
        if entry.functions or not theirs or release(theirs) == release(_own_torch()):
            raise
        raise ExplorerError(
            f"{python} has torch {theirs}, in which {_subject(entry)} fails on a graph from torch "
            f"{_own_torch()} ({fault.last_line}). {_same_torch(python)}"
        ) from fault


def _with_parents(entry: ConverterEntry) -> list[str]:
    roots = {module.partition(".")[0] for module in entry.modules}
    return [*roots, *entry.modules, *entry.needs.telling]


def _unfit(entry: ConverterEntry, python: str | None, found: Installed) -> str | None:
    return entry.needs.unfit(found, _place(python))


def _missing(entry: ConverterEntry, python: str | None, found: Installed) -> str | None:
    missing = [module for module in ("torch", "numpy", *entry.modules) if module not in found]
    if not missing:
        return None
    basics = [module for module in missing if module in ("torch", "numpy")]
    wanted = [f"torch=={_own_release()}.*" if module == "torch" else module for module in basics]
    advice = [_run(python, f"pip install {shlex.join(wanted)}")] if basics else []
    if missing != basics and entry.install:
        is_command = entry.install.startswith("pip ")
        advice.append(_run(python, entry.install) if is_command else f"{entry.install}.")
    if python is None and (extra := entry.needs.extra):
        advice.append(f'Or install the extra, in a clone of ir-explorer: pip install ".[{extra}]"')
    problem = (
        f"{_subject(entry)} needs {', '.join(missing)}, which {_place(python)} lacks "
        f"(No module named {missing[0]!r})."
    )
    return "\n".join([problem, *advice])


def _wrong_torch(entry: ConverterEntry, python: str | None, found: Installed) -> str | None:
    theirs = release(found["torch"])
    is_traced = entry.graph == TORCHSCRIPT
    if theirs is None or not (python or is_traced):
        return None
    from explorer.capture import internals  # it loads torch

    first, last = internals.TORCHSCRIPT_RELEASES
    place = python or "This environment"
    problem = f"{place} has torch {found['torch']}, and {_subject(entry)} needs torch"
    if is_traced and not first <= theirs <= last:
        wanted = "{}.{} to {}.{} there: newer ones have no torch.jit.trace".format(*first, *last)
        remedy = _run(python, f"pip install 'torch<{last[0]}.{last[1] + 1}'")
        return f"{problem} {wanted}. {remedy}"
    if not (reason := _keeps_graph_out(entry, python, found)):
        return None
    if not entry.functions:
        return f"{reason}. {_same_torch(python)}"
    if theirs < internals.OLDEST_RELEASE:
        return "{} {}.{} or newer there. {}".format(
            problem, *internals.OLDEST_RELEASE, _same_torch(python)
        )
    return None


def _keeps_graph_out(entry: ConverterEntry, python: str | None, found: Installed) -> str | None:
    """TorchScript is a stable format. An fx graph is not, and its errors would be findings."""
    import torch

    if python is None or not entry.implementation:
        return None
    if entry.graph == TORCHSCRIPT:
        lacks = f"Torch {_own_torch()} here cannot trace a graph for {_subject(entry)} in {python}"
        return None if hasattr(torch.jit, "trace") else lacks
    if release(found["torch"]) in (None, release(_own_torch())):
        return None
    return (
        f"The explorer's hooks into {_subject(entry)} need torch {_own_release()}, which captures "
        f"the graph here, and its environment has torch {found['torch']}"
    )


def _wrong_numpy(entry: ConverterEntry, python: str | None, found: Installed) -> str | None:
    """coremltools would start, and then raise at ops that it can convert."""
    if (release(found["numpy"]) or (0, 0)) < (2, 0):
        return None
    for module, first in {**_FIRST_FOR_NUMPY_2, **entry.needs.first_for_numpy_2}.items():
        if (release(found.get(module, "")) or first) < first:
            remedy = _run(python, "pip install 'numpy<2'")
            return (
                f"{module} {found[module]} in {_place(python)} does not work with its NumPy "
                f"{found['numpy']}. {remedy}"
            )
    return None


def _own_torch() -> str:
    import torch

    return str(torch.__version__)


def _own_release() -> str:
    return ".".join(metadata.version("torch").split(".")[:2])


def _same_torch(python: str | None) -> str:
    return _run(python, f"pip install 'torch=={_own_release()}.*'")


def _run(python: str | None, pip: str) -> str:
    return f"Run: {shlex.quote(python)} -m {pip}" if python else f"Run: {pip}"


def _place(python: str | None) -> str:
    return python or "this environment"


def _subject(entry: ConverterEntry) -> str:
    return f"converter={entry.info.name!r}"
