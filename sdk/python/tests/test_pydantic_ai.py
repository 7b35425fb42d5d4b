from contextlib import suppress

import pytest
import runward
from pydantic_ai.workspaces import WorkspaceUnavailableError
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite
from runward.pydantic_ai import RunwardWorkspace


class TestConformance(WorkspaceBackendSuite):
    @pytest.fixture
    async def attach_backend(self, address):
        made = []

        def make(ref=None):
            made.append(RunwardWorkspace(server, ref))
            return made[-1]

        async with runward.connect_async(*address) as server:
            yield make
            for workspace in made:
                with suppress(WorkspaceUnavailableError):
                    await workspace.destroy()

    @pytest.fixture
    def fresh_backend(self, attach_backend):
        return attach_backend

    @pytest.fixture
    def backend(self, attach_backend):
        return attach_backend()

    @pytest.fixture
    def destroy_environment(self):
        return RunwardWorkspace.destroy

    @pytest.fixture
    def anyio_backend(self):
        return "asyncio"
