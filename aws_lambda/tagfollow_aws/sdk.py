"""Settings for botocore's clients, and the conversion of its errors to `CloudError`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from botocore import exceptions
from botocore.config import Config
from botocore.parsers import ResponseParserError

from tagfollow import __version__
from tagfollow.cloud.pace import retry_read
from tagfollow.errors import CloudError, ErrorKind

Clients = Callable[..., Any]  # `Session.client`, for one account and region
ONE_TRY = Config(
    retries={"mode": "standard", "total_max_attempts": 1},
    connect_timeout=5,
    read_timeout=60,
    user_agent_extra=f"tagfollow/{__version__}",
)
_TRANSIENT = {
    "RequestLimitExceeded",
    "Throttling",
    "ThrottlingException",
    "RequestExpired",
    "ExpiredToken",
    "ExpiredTokenException",
    "ConcurrentTagAccess",
}
_KEY = {"TagPolicyViolation", "InvalidParameterValue"}


@contextmanager
def errors() -> Iterator[None]:
    try:
        yield
    except exceptions.ClientError as error:
        code = error.response.get("Error", {}).get("Code") or "error"
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        text = (error.response.get("Error", {}).get("Message") or code).partition(" Encoded authorization")[0]
        kind: ErrorKind = "unanswered" if status >= 500 else "key" if code in _KEY else "permanent"
        if code in _TRANSIENT or status == 429:
            kind = "transient"
        raise CloudError(code, f"{error.operation_name} failed: {text}", kind) from None
    except exceptions.NoCredentialsError:
        raise CloudError("no-credentials", "No AWS credentials were found. Sign in, or give --profile.") from None
    except (exceptions.EndpointConnectionError, exceptions.ProxyConnectionError) as error:
        raise CloudError("unreachable", str(error), "transient") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
        raise CloudError("unanswered", str(error), "unanswered") from None
    except ResponseParserError:
        raise CloudError("unanswered", "AWS's reply was cut short or is not XML.", "unanswered") from None
    except exceptions.BotoCoreError as error:
        raise CloudError(type(error).__name__, str(error)) from None


def caller_identity(clients: Clients) -> dict[str, str]:
    """Return the `Account` and `Arn` that the credentials belong to."""
    return dict(retry_read(errors()(clients("sts", config=ONE_TRY).get_caller_identity)))
