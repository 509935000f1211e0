import pytest
from hypothesis import settings
from support import JackServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_passphrase(monkeypatch):
    monkeypatch.delenv("STREAMCODEC_KEY", raising=False)


@pytest.fixture
def jack_server():
    with JackServer() as server:
        yield server
