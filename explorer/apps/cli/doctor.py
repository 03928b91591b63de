"""`ir-explorer doctor`: what is installed, and whether it works."""

import argparse
import functools
import os
import platform
import sys
from collections.abc import Callable
from importlib import metadata

import explorer
from explorer.converters import environment, registry
from explorer.converters.destination import TARGETS
from explorer.errors import ExplorerError, first_line
from explorer.report.run import TargetInfo
from explorer.worker import inventory

EXTENSION = "ir-explorer"
REINSTALL = "Install ir-explorer again, in the environment that runs JupyterLab."
DEFAULT_CONVERTER = "tvm"

_NEXT_LINE = "\n" + " " * 18

Probe = Callable[[], str]
"""Describes what it found, or raises."""


class _AbsentError(Exception):
    """Something optional is not there, which is no problem."""


def run(options: argparse.Namespace) -> int:
    distributions = dict.fromkeys(["torch", "apache-tvm", "jupyterlab", "anywidget"])
    offered = functools.cache(_offered)
    sections: dict[str, dict[str, Probe]] = {
        "Versions": {
            "ir-explorer": lambda: explorer.__version__,
            "Python": lambda: f"{platform.python_version()} ({sys.executable})",
            **{name: functools.partial(_version, name) for name in distributions},
        },
        "JupyterLab": {"extension": _extension},
        "Converters": {name: functools.partial(_converter, name) for name in registry.names()},
        "Devices": {"cpu": _cpu, "accelerator": _accelerator},
        "Targets": {name: functools.partial(_target, name, offered) for name in sorted(TARGETS)},
    }
    problems = 0
    for title, probes in sections.items():
        print(title)
        for name, probe in probes.items():
            try:
                mark, found = "✓", probe()
            except _AbsentError as absent:
                mark, found = "–", str(absent)
            except Exception as error:
                problems += 1
                mark = "✗"
                found = str(error) if isinstance(error, ExplorerError) else first_line(error)
            print(f"  {mark} {name:13} {found}", flush=True)
    print(f"\nProblems: {problems}" if problems else "\nAll is well.")
    return 1 if problems else 0


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        raise ExplorerError(f"not installed. Run: pip install {distribution}") from None


def _extension() -> str:
    from jupyter_core.paths import jupyter_path
    from jupyterlab_server.config import get_federated_extensions, get_page_config

    folders = jupyter_path("labextensions")
    found = get_federated_extensions(folders).get(EXTENSION)
    if found is None:
        raise ExplorerError(f"JupyterLab does not find it. {REINSTALL}")
    where = found["ext_path"]
    if found["version"] != explorer.__version__:
        raise ExplorerError(f"{where} is version {found['version']}. {REINSTALL}")
    if EXTENSION in get_page_config(folders).get("disabledExtensions", ()):
        raise ExplorerError(f"disabled. Run: jupyter labextension enable {EXTENSION}")
    return f"{found['version']}, enabled ({where})"


def _converter(name: str) -> str:
    """Only the default is tried, as each would take seconds to start."""
    entry = registry.find(name)
    if reason := environment.lack(entry, None):
        kind = ExplorerError if name == DEFAULT_CONVERTER else _AbsentError
        raise kind(reason.replace("\n", _NEXT_LINE))
    if gaps := environment.gaps(entry):
        raise ExplorerError(_NEXT_LINE.join(gaps))
    if name == DEFAULT_CONVERTER:
        return _tried(name)
    parts = [" ".join(pair).strip() for pair in inventory.take(entry.modules).items()]
    return f"installed, not tried ({', '.join(parts) or entry.implementation or name})"


def _tried(name: str) -> str:
    """Put a program that every converter gets right through the whole pipeline."""
    import torch

    report = explorer.explore(lambda x: x[1:] + 1, torch.arange(4.0), converter=name).report
    if report.findings:
        raise ExplorerError(f"fails on x[1:] + 1. {report.findings[0].message}")
    if report.unchecked:
        raise ExplorerError(f"could not check {report.unchecked[0]}")
    return f"x[1:] + 1 converts to {report.converter.ir}, runs and matches PyTorch"


def _offered() -> tuple[explorer.Exploration, dict[str, TargetInfo]]:
    import torch

    from explorer.tools.running import runs

    report = explorer.explore(lambda x: x[1:] + 1, torch.arange(4.0), check="shapes")
    assert report._live is not None
    return report, {target.name: target for target in runs.targets(report._live)}


def _target(
    name: str, offered: Callable[[], tuple[explorer.Exploration, dict[str, TargetInfo]]]
) -> str:
    report, targets = offered()
    target = targets[name]
    if target.state == "unavailable":
        raise _AbsentError(target.reason)
    done = report.run(target=name)
    if done.matches is False:
        raise ExplorerError(f"fails on x[1:] + 1. {done.reason}")
    if done.matches is None:
        return f"compiles for {done.record.arch}, and cannot run: {target.reason}"
    return f"{done.device} runs x[1:] + 1 and matches PyTorch{'; auto takes it' * target.best}"


def _cpu() -> str:
    import psutil

    memory = psutil.virtual_memory().total / 2**30
    return f"{platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB; checks run here"


def _accelerator() -> str:
    import torch

    if not torch.accelerator.is_available():
        return "none that PyTorch can use; none is needed"
    device = torch.accelerator.current_accelerator()
    return f"{torch.accelerator.device_count()} × {device}; models and inputs may live there"
