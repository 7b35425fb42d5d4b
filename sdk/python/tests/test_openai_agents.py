import runward
from agents import Agent, RunConfig, Runner, ShellTool
from agents.testing import ScriptedModel, assistant_message
from openai.types.responses import ResponseFunctionShellToolCall
from runward.openai_agents import RunwardShell


async def test_the_model_hears_what_its_commands_did(address):
    call = ResponseFunctionShellToolCall(
        type="shell_call",
        id="item",
        call_id="call",
        status="completed",
        action={"commands": ["echo $((6 * 7)) | tee answer", "exit 3"]},
    )
    model = ScriptedModel([[call], [assistant_message("done")]])
    async with runward.connect_async(*address) as server, server.session() as session:
        agent = Agent("coder", model=model, tools=[ShellTool(executor=RunwardShell(session))])
        result = await Runner.run(agent, "go", run_config=RunConfig(tracing_disabled=True))
        assert await session.read_text("answer") == "42\n"
    assert result.final_output == "done"
    first, second = model.calls[-1].input[-1]["output"]
    assert (first["stdout"], second["outcome"]["exit_code"]) == ("42\n", 3)
