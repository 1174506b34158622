"""Ask a warden to run an agent's tools.

    from warden_client import Client

    warden = Client()  # WARDEN_URL and WARDEN_AGENT_TOKEN
    print(warden.call("python", {"code": "print(1+1)"}).text)

For Kafka, pass it a `warden_client.kafka.Kafka`.
"""

from ._async import AsyncClient
from ._client import Client, Options
from ._errors import (
    AlreadyDone,
    Cancelled,
    Denied,
    Expired,
    Failed,
    Invalid,
    Rejected,
    ResultError,
    StillPending,
    Unauthorized,
    Unknown,
    Unreachable,
    WardenError,
)
from ._guard import using_id
from ._http import Http
from ._result import Result

__all__ = [
    "AlreadyDone",
    "AsyncClient",
    "Cancelled",
    "Client",
    "Denied",
    "Expired",
    "Failed",
    "Http",
    "Invalid",
    "Options",
    "Rejected",
    "Result",
    "ResultError",
    "StillPending",
    "Unauthorized",
    "Unknown",
    "Unreachable",
    "WardenError",
    "using_id",
]
