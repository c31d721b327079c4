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


@pytest.fixture
def web(tmp_path, monkeypatch):
    """The URL under which tmp_path is served."""
    from tests.support import serving

    pytest.importorskip("aiohttp")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(tmp_path) as url:
        yield url


@pytest.fixture
def dask_client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


def pytest_sessionfinish(session):
    """CI provides all data and extras, so a skip there means that something went untested."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CTOK_FORBID_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nSkips are failures under CTOK_FORBID_SKIPS.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
