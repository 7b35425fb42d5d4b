"""Run commands in runward's sandboxed sessions, each at most once.

with runward.connect().session() as session:
    print(session.run("echo hi").stdout)
"""

from ._async.client import AsyncClient as AsyncClient
from ._async.client import connect_async as connect_async
from ._async.job import AsyncJob as AsyncJob
from ._async.session import AsyncSession as AsyncSession
from ._errors import CommandError as CommandError
from ._errors import ConnectionLostError as ConnectionLostError
from ._errors import NotStartedError as NotStartedError
from ._errors import OutcomeUnknownError as OutcomeUnknownError
from ._errors import OutputCutError as OutputCutError
from ._errors import RefusedError as RefusedError
from ._errors import RunwardError as RunwardError
from ._refusals import *
from ._result import Result as Result
from ._sync.client import Client as Client
from ._sync.client import connect as connect
from ._sync.job import Job as Job
from ._sync.session import Session as Session
