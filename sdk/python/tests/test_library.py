import asyncio
import socket

import httpx
import pytest
import runward


def test_a_failure_is_a_result_until_it_is_checked(session):
    result = session.run("echo out; echo err >&2; exit 3")
    assert (result.exit_code, result.stdout, result.stderr) == (3, "out\n", "err\n")
    with pytest.raises(runward.CommandError, match="exit 3"):
        result.check()
    assert session.run("sleep 600", timeout=0.1).timed_out
    with pytest.raises(runward.NotStartedError):
        session.run(["no-such-program"])


def test_input_of_any_size_arrives(session):
    assert session.run(["wc", "-c"], input=b"\xff" * 3_000_000).stdout == "3000000\n"
    assert session.run("cat", input="a\n", pty=True).exit_code == 0
    job = session.start("read name; echo hello $name", keep_stdin=True)
    job.send("you\n")
    assert job.wait().stdout == "hello you\n"


def test_files_and_directories_go_both_ways(session, tmp_path):
    (tmp_path / "in/sub").mkdir(parents=True)
    (tmp_path / "in/sub/a b?#%.txt").write_text("one")
    session.upload(tmp_path / "in")
    session.edit(path="sub/a b?#%.txt", old_text="one", new_text="two")
    session.run("ln -s /usr/bin/env outward")
    session.download(tmp_path / "out")
    session.download(tmp_path / "out")
    assert (tmp_path / "out/sub/a b?#%.txt").read_text() == "two"
    session.delete("sub/a b?#%.txt")
    with pytest.raises(runward.NotFoundError):
        session.delete("sub/a b?#%.txt")


def test_a_cell_sees_what_an_earlier_one_set(session):
    session.cell("x = 6").check()
    assert session.cell("print(x * 7)").stdout == "42\n"


def test_a_snapshot_forks(server, session):
    session.write("prepared", "yes")
    snapshot = session.snapshot()
    with server.session(snapshot=snapshot) as fork:
        assert fork.read_text("prepared") == "yes"
    server.delete_snapshot(snapshot)
    assert server.snapshots() == []


def test_a_command_runs_after_its_approval(server):
    session = server.attach("default")
    session.write("old/file", "")
    with pytest.raises(runward.ApprovalRequiredError) as asked:
        session.run("rm -r old")
    server.answer(asked.value.approval_id)
    assert "old/file" in [change["path"] for change in session.run("rm -r old").changes]


def test_cut_output_is_given_only_to_one_who_asks_for_it(session):
    assert "left out" in session.run("seq 100000", max_output_bytes=100).stdout
    result = session.run("yes | head -c 70000000")
    with pytest.raises(runward.OutputCutError):
        _ = result.stdout


def test_a_call_that_reaches_no_server_says_so():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nobody = runward.connect(f"http://127.0.0.1:{closed.getsockname()[1]}", "x", retry_secs=0)
        with pytest.raises(runward.ConnectionLostError) as lost:
            nobody.session()
    assert not lost.value.may_have_acted


class Failing(httpx.HTTPTransport):
    """Raises `error` in place of the reply to the first request whose path ends with `ending`."""

    def __init__(self, ending, error):
        super().__init__()
        self.ending, self.error = ending, error

    def handle_request(self, request):
        reply = super().handle_request(request)
        if self.ending and request.url.path.endswith(self.ending):
            self.ending = None
            reply.close()
            raise self.error
        return reply


def test_a_server_lost_after_it_took_a_command_may_have_acted(address, session):
    lost = Failing("observe_jobs", httpx.ConnectError("refused"))
    job = runward.connect(*address, retry_secs=0, transport=lost).attach(session.id).start("true")
    with pytest.raises(runward.ConnectionLostError) as error:
        job.wait()
    assert error.value.may_have_acted


def test_a_session_that_is_interrupted_as_it_opens_is_ended(address, server):
    with pytest.raises(KeyboardInterrupt):
        runward.connect(*address, transport=Failing("sessions", KeyboardInterrupt())).session(
            labels={"interrupted": "yes"}
        )
    assert server.sessions("interrupted=yes") == []


async def test_cancelling_stops_the_command(address):
    async with runward.connect_async(*address) as server, server.session() as session:
        await session.run("mkfifo held")
        running = asyncio.create_task(session.run("exec 3>held; sleep 600"))
        reader = await session.start("exec <held; echo opened; cat")
        await reader.wait_for("opened")
        running.cancel()
        assert (await reader.wait(60)).exit_code == 0
