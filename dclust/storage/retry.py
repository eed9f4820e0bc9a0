"""Try again after an error of the storage that may pass."""

import errno
import time
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from dclust.errors import StorageError

Function = TypeVar("Function", bound=Callable[..., Any])

_PAUSES = (0.2, 1, 4)
# s3fs gives S3's 503 as EBUSY, its 500 as EREMOTEIO, and a code that it does not know as EIO.
_PASSING = {"EIO", "EAGAIN", "EWOULDBLOCK", "EBUSY", "ESTALE", "EREMOTEIO", "ETIMEDOUT"}


def with_retries(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function` must be safe to repeat."""
    pauses = iter(_PAUSES)
    while True:
        try:
            return function(*arguments)
        except Exception as error:
            if not _may_pass(error):
                raise
            if (pause := next(pauses, None)) is None:
                raise StorageError(f"The storage keeps failing: {error}") from error
            time.sleep(pause)


def is_failure_of_storage(error: Exception) -> bool:
    """And not of the file: Arrow and the archives report damage as an OSError without a number."""
    numbered = isinstance(error, OSError) and error.errno is not None
    return numbered or isinstance(error, StorageError) or _may_pass(error)


def _may_pass(error: Exception) -> bool:
    # By name, as botocore has a ConnectionError of its own, and may not be installed.
    kinds = {kind.__name__ for kind in type(error).__mro__}
    number = error.errno if isinstance(error, OSError) else None
    lost = kinds & {"ConnectionError", "HTTPClientError", "TimeoutError"}
    return bool(lost) or errno.errorcode.get(number or 0) in _PASSING


def retried(function: Function) -> Function:
    return cast(Function, wraps(function)(lambda *arguments: with_retries(function, *arguments)))
