"""What every folder of tests shares: real reports, and the rules of a test run."""

from pathlib import Path

import pytest


ROOT = Path(__file__).parent.parent


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="count a skipped test as failed")


def _forbid_skip(config, report):
    if config.getoption("--forbid-skips") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Skipping is forbidden in this run. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _forbid_skip(item.config, (yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return _forbid_skip(collector.config, (yield))
