import os

import pytest

import tests.sanitized  # noqa: F401

os.environ.setdefault("OMP_NUM_THREADS", "1")  # torch's threads spin, and the other tests need the cores.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # TRL would report each trainer.

pytest.register_assert_rewrite("tests.support")


def pytest_configure():
    """Every test sees one table of Han components, whatever the shell names or the cache holds, and fetches none."""
    from tests.support import SMALL_IDS

    os.environ["CTOK_IDS"] = str(SMALL_IDS)


@pytest.fixture(params=["native", "reference"])
def engine(request):
    return request.param


def pytest_sessionfinish(session):
    """CI provides all data and extras, so a skip there means that something went untested."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CTOK_FORBID_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nSkips are failures under CTOK_FORBID_SKIPS.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
