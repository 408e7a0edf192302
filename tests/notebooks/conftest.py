import pytest
from panel_bench import Bench


@pytest.fixture
def bench(monkeypatch):
    return Bench(monkeypatch)
