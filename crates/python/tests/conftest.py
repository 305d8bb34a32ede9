import functools
import os
import tempfile
from pathlib import Path

import pytest
from support import REPOSITORY, device_names, first_device

import hashmill

engine_on = functools.cache(hashmill.Engine)


def pytest_configure(config: pytest.Config) -> None:
    is_source = Path(hashmill.__file__).is_relative_to(REPOSITORY / "crates")
    assert not is_source, "these tests are of the installed wheel"
    # For engines that are created during collection, or by a module-scoped fixture.
    session_cache = tempfile.TemporaryDirectory()
    config.add_cleanup(session_cache.cleanup)
    os.environ["HASHMILL_CACHE"] = session_cache.name
    os.environ.pop("HASHMILL_DEVICE", None)


@pytest.fixture(autouse=True)
def _isolate_cache(monkeypatch: pytest.MonkeyPatch, tmp_path_factory: pytest.TempPathFactory) -> None:
    """Gives each test's engines and subprocesses an empty cache, with no times measured by another test."""
    monkeypatch.setenv("HASHMILL_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def cpu() -> hashmill.Engine:
    return engine_on("cpu")


@pytest.fixture
def gpu() -> hashmill.Engine:
    """An engine on a device, which may be a CPU behind OpenCL."""
    return engine_on(first_device())


@pytest.fixture(params=["cpu", *(device_names() or ["device"])])
def engine(request: pytest.FixtureRequest) -> hashmill.Engine:
    return engine_on(first_device() if request.param == "device" else request.param)
