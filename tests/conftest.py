"""Suite selection, and the settings that every test shares."""

import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--suite", help="run the tests marked long(SUITE) in place of the quick ones")


def pytest_collection_modifyitems(config, items):
    def suite(item):
        mark = item.get_closest_marker("long")
        return mark and mark.args[0]

    wanted = config.getoption("--suite")
    config.hook.pytest_deselected(items=[item for item in items if suite(item) != wanted])
    items[:] = [item for item in items if suite(item) == wanted]


@pytest.fixture(scope="session", autouse=True)
def _no_outside_settings():
    """A developer's own farm must never be touched by a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("TRTFARM_") and name != "TRTFARM_TENSORRT"]:
            patch.delenv(name)
        yield
