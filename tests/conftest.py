import os
from pathlib import Path

import pytest

# The tests keep a cache of their own, which spares them compiling again on each run.
os.environ.setdefault("TODFLOW_CACHE", str(Path(__file__).parents[1] / ".pytest_cache" / "todflow"))
os.environ.setdefault("OMP_NUM_THREADS", "1")  # so that a seeded training test has one outcome

from todflow_sim.loading import load_corpus


@pytest.fixture(scope="session")
def real_data():
    """The folder that `TODFLOW_TEST_DATA` names. It holds sgd.zip and multiwoz/."""
    if not os.environ.get("TODFLOW_TEST_DATA"):
        pytest.skip("TODFLOW_TEST_DATA is not set")
    return Path(os.environ["TODFLOW_TEST_DATA"])


@pytest.fixture(scope="session")
def demo():
    return load_corpus("demo")


@pytest.fixture(scope="session")
def sgd(real_data):
    return load_corpus("sgd", real_data / "sgd.zip")


@pytest.fixture(scope="session")
def multiwoz(real_data):
    return load_corpus("multiwoz", real_data / "multiwoz")
