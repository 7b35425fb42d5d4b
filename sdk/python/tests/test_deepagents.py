import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests
from runward.deepagents import RunwardSandbox


class TestConformance(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self, server):
        with server.session() as session:
            yield RunwardSandbox(session)
