"""A sandbox for deepagents: `create_deep_agent(backend=RunwardSandbox(session))`."""

from deepagents.backends.protocol import (
    ExecuteResponse,
    FileDownloadResponse,
    FileUploadResponse,
)
from deepagents.backends.sandbox import BaseSandbox

from . import NotStartedError, RefusedError, Session
from ._files import as_os_errors

FILE_ERRORS: dict[type[OSError], str] = {
    FileNotFoundError: "file_not_found",
    IsADirectoryError: "is_directory",
    PermissionError: "permission_denied",
}


class RunwardSandbox(BaseSandbox):
    def __init__(
        self, session: Session, *, timeout: int = 600, max_output_bytes: int = 16 << 20
    ) -> None:
        self._session = session
        self._timeout = timeout
        self._max_output_bytes = max_output_bytes

    @property
    def id(self) -> str:
        return self._session.id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        try:
            result = self._session.run(
                command,
                timeout=(self._timeout if timeout is None else timeout) or None,
                max_output_bytes=self._max_output_bytes,
            )
        except (RefusedError, NotStartedError) as error:
            # The model should hear why, as when the owner must approve.
            return ExecuteResponse(output=str(error), exit_code=126)
        note = "It timed out." if result.timed_out else result.details.get("message")
        output = result.stdout + result.stderr + (f"\n{note}" if note and result.status else "")
        return ExecuteResponse(output, 124 if result.timed_out else result.status, result.truncated)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        responses = [FileUploadResponse(path) for path, _ in files]
        for response, (path, content) in zip(responses, files, strict=True):
            try:
                with as_os_errors(path):
                    self._session.write(_absolute(path), content)
            except OSError as error:
                response.error = FILE_ERRORS.get(type(error), "invalid_path")
        return responses

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        responses = [FileDownloadResponse(path) for path in paths]
        for response in responses:
            try:
                with as_os_errors(response.path):
                    response.content = self._session.read_bytes(_absolute(response.path))
            except OSError as error:
                response.error = FILE_ERRORS.get(type(error), "invalid_path")
        return responses


def _absolute(path: str) -> str:
    if not path.startswith("/"):
        raise OSError("deepagents takes only absolute paths")
    return path
