import pytest
from inspect_ai import Task, eval_async
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver
from inspect_ai.util import sandbox
from inspect_ai.util._sandbox.self_check import *
from runward.inspect_ai import RunwardSandbox

AS_ANOTHER_USER = {"test_read_file_as_user", "test_write_file_as_user", "test_exec_as_user"}


@pytest.fixture
async def sandbox_env(request):
    if request.node.originalname in AS_ANOTHER_USER:
        request.node.add_marker(pytest.mark.xfail(reason="a session has one user", strict=True))
    environments = await RunwardSandbox.sample_init("check", None, {})
    yield environments["default"]
    await RunwardSandbox.sample_cleanup("check", None, environments, False)


async def test_a_task_finds_the_sandbox_by_name(tmp_path):
    @solver
    def read_note():
        async def solve(state, generate):
            state.metadata["note"] = (await sandbox().exec(["cat", "note"])).stdout
            return state

        return solve

    task = Task(
        [Sample("read", files={"note": "a few words"})], solver=read_note(), sandbox="runward"
    )
    [log] = await eval_async(task, model="mockllm/model", log_dir=str(tmp_path))
    assert log.samples[0].metadata["note"] == "a few words"
