import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests
from runward.deepagents import RunwardSandbox

# deepagents 0.7 documents the opposite of what these expect, and its BaseSandbox does that itself.
OUTDATED = {
    "test_write_existing_file_fails": "write overwrites",
    "test_glob_with_directories": "glob never matches a directory",
    "test_glob": "glob gives absolute paths",
    "test_glob_basic_pattern": "glob gives absolute paths",
    "test_glob_hidden_files_explicitly": "glob gives absolute paths",
    "test_glob_with_character_class": "glob gives absolute paths",
    "test_glob_with_question_mark": "glob gives absolute paths",
}


@pytest.fixture(autouse=True)
def expect_outdated_cases_to_fail(request):
    if reason := OUTDATED.get(request.node.name):
        request.node.add_marker(pytest.mark.xfail(reason=reason, strict=True))


class TestConformance(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self, server):
        with server.session() as session:
            # The suite calls `python`, which Debian has only as `python3`.
            session.run("mkdir ~/bin; ln -s /usr/bin/python3 ~/bin/python; export PATH=~/bin:$PATH")
            yield RunwardSandbox(session)
