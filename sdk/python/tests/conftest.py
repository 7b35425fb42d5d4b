"""`cargo test` starts the server, and names it in the environment."""

import os

import pytest
import runward


@pytest.fixture(scope="session")
def address():
    return os.environ["RUNWARD_URL"], os.environ["RUNWARD_TOKEN"]


@pytest.fixture(scope="session")
def server(address):
    with runward.connect(*address) as client:
        yield client


@pytest.fixture
def session(server):
    with server.session() as made:
        yield made
