import pytest


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    for prefix in ("LANGSMITH", "LANGCHAIN"):
        monkeypatch.setenv(f"{prefix}_TRACING_V2", "false")
        monkeypatch.setenv(f"{prefix}_TRACING", "false")
