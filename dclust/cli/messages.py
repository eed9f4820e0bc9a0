"""Notes and errors on stderr, and the exit code."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from rich.console import Console

from dclust.errors import ClusterError, GateError, InputChangedError, InputError, StoreConflictError
from dclust.spelling import spelled
from dclust.storage.location import without_secrets

FAILED = 1
BAD_INPUT = 2
REFUSED = 3
INTERRUPTED = 130


def printable(text: str) -> str:
    """Text from a file or a path, with anything that could steer a terminal spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


@contextmanager
def messages() -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger("dclust").handlers = [_Notes()]
    logging.getLogger("dclust").setLevel(logging.INFO)
    logging.getLogger("distributed.client").disabled = True  # its errors come back as exceptions
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # it reports work cut short by Ctrl-C
    warnings.showwarning = lambda message, *_, **__: _say(f"Warning: {message}")
    try:
        yield
    except KeyboardInterrupt:
        _stop(INTERRUPTED, "Interrupted.")
    except InputError as error:
        _stop(BAD_INPUT, f"Error: {spelled(error.marked)}")
    except UnicodeEncodeError as error:
        _stop(
            BAD_INPUT, f"Error: the locale cannot spell {error.object[:200]!r}. Set PYTHONUTF8=1."
        )
    except GateError as error:
        _stop(REFUSED, f"Refused: {error} --force publishes it.")
    except (InputChangedError, OSError, ClusterError, StoreConflictError) as error:
        _stop(FAILED, f"Failed: {error}")
    except Exception as error:
        if type(error).__name__ == "KilledWorker":  # by name, to leave `distributed` unloaded
            _stop(FAILED, "Failed: workers keep dying on one task, most likely for lack of memory.")
        if type(error).__module__.startswith("botocore"):
            _stop(FAILED, f"Failed: S3 says: {error}")
        _stop(FAILED, f"Failed: {error!r}. Set DCLUST_TRACEBACK=1 to see where.")


def _stop(code: int, message: str) -> NoReturn:
    if os.environ.get("DCLUST_TRACEBACK"):
        Console(stderr=True).print_exception()
    _say(message)
    sys.exit(code)


def _say(message: str) -> None:
    print(printable(without_secrets(message)), file=sys.stderr)


class _Notes(logging.Handler):
    """Finds stderr anew for each message, since the bars stand in for it while they show."""

    def emit(self, record: logging.LogRecord) -> None:
        _say(record.getMessage())
