"""A path on a file system. Its text is never expanded as a pattern."""

import io
import json
import os
import posixpath
import re
import socket
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import IO, Any, TypeVar

import fsspec
from fsspec.implementations.local import LocalFileSystem, make_path_posix

from dclust.errors import InputError
from dclust.storage.retry import retried, with_retries

_DRAFT = ".dclust-draft-"

_READ_AHEAD = 2**20
_LITTLE_AHEAD = 2**13

T = TypeVar("T")
PathLike = str | os.PathLike[str]


def without_secrets(text: str) -> str:
    """URLs less their user and password, and the query that signs them."""
    text = re.sub(r"(\w://)[^\s/@]*:[^\s@]*@", r"\1", text)
    return re.sub(r"(\w://[^\s?]*)\?[^\s'\"]*=[^\s'\"]*", r"\1", text)


@dataclass(frozen=True)
class Location:
    fs: Any = field(compare=False)  # one that came back from a worker is another object
    path: str

    @classmethod
    def of(cls, url: "PathLike | Location") -> "Location":
        if isinstance(url, Location):
            return url
        text = os.fspath(url)
        if not text:
            raise InputError("A path is empty.")
        if "://" not in text:
            return cls(
                LocalFileSystem(), make_path_posix(os.path.abspath(os.path.expanduser(text)))
            )
        if re.match(r"s3a?://[^/]*[:@]", text) and not re.match(r"s3a?://arn:", text):
            raise InputError("Keys do not go in an s3:// path. Set AWS_ACCESS_KEY_ID and its kin.")
        try:
            # A cached listing would hide that a file has changed, or that a worker has written it.
            fs, path = fsspec.url_to_fs(text, use_listings_cache=False)
        except (ValueError, ImportError) as error:
            hint = " Install dclust with its s3 extra." * text.startswith("s3")
            raise InputError(
                f"Cannot open {text.split('://')[0]}:// paths: {error}.{hint}"
            ) from None
        return cls(fs, path.rstrip("/") or path)

    def __truediv__(self, name: str) -> "Location":
        return Location(self.fs, posixpath.join(self.path, name))

    def __str__(self) -> str:
        return self.path if self.is_local else without_secrets(self.url)

    @property
    def url(self) -> str:
        """With any password or token in it, so not for showing."""
        return str(self.fs.unstrip_protocol(self.path))

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> "Location":
        return Location(self.fs, posixpath.dirname(self.path))

    def contains(self, other: "Location") -> bool:
        """Whether `other` is this place or lies inside it."""
        return f"{other.real_path()}/".startswith(f"{self.real_path().rstrip('/')}/")

    def real_path(self) -> str:
        return make_path_posix(os.path.realpath(self.path)) if self.is_local else self.url

    @retried
    def info(self) -> dict[str, Any] | None:
        """None if nothing is there. fsspec's own `exists` and `isdir` take any error for that."""
        try:
            return dict(self.fs.info(self.path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except PermissionError as error:
            raise self.denied(error) from None

    def denied(self, error: PermissionError) -> PermissionError:
        """The error, with the machine and the place."""
        reason = f"{socket.gethostname()} may not read {self}"
        if str(error).startswith(reason):
            return error
        return PermissionError(f"{reason} ({error.strerror or error}). Check its keys or rights.")

    def exists(self) -> bool:
        return self.info() is not None

    def is_folder(self) -> bool:
        return (self.info() or {}).get("type") == "directory"

    @retried
    def modified(self) -> datetime:
        return self.fs.modified(self.path)

    @retried
    def names(self) -> list[str]:
        """What a folder holds; nothing if there is no such folder."""
        try:
            paths = self.fs.ls(self.path, detail=False) if self.is_folder() else []
        except FileNotFoundError:
            return []
        return [posixpath.basename(p.rstrip("/")) for p in paths if p.rstrip("/") != self.path]

    @retried
    def entries(self) -> dict[str, dict[str, Any]]:
        """The details of what a folder holds, by path; nothing if the folder has gone."""
        try:
            listed = self.fs.ls(self.path, detail=True)
        except FileNotFoundError:
            if self.exists():
                raise
            return {}
        except PermissionError as error:
            raise self.denied(error) from None
        by_path = {details["name"].rstrip("/"): details for details in listed}
        by_path.pop(self.path, None)  # some servers list a folder among its own contents
        return by_path

    @retried
    def make_folder(self) -> None:
        if "s3" not in self.fs.protocol:  # S3 has no folders, and s3fs would make a bucket
            self.fs.makedirs(self.path, exist_ok=True)

    def open(self, *, in_order: bool = True) -> IO[bytes]:
        """From afar, little more than is asked for is fetched, unless it is read `in_order`."""
        # Parquet is read here and there, so the 50 MB that s3fs reads ahead would be wasted.
        stream: IO[bytes] = self.fs.open(
            self.path, "rb", block_size=_READ_AHEAD if in_order else _LITTLE_AHEAD
        )
        return stream

    @contextmanager
    def writing(self) -> Iterator[IO[bytes]]:
        """A file that appears whole or not at all, so it is safe to write twice at once."""
        if self.is_local:
            with self._draft(os.replace) as stream:
                yield stream
        else:  # closing an fsspec file publishes it, even after an error
            yield (buffer := io.BytesIO())
            with_retries(self.fs.pipe_file, self.path, buffer.getvalue())

    @contextmanager
    def streaming(self) -> Iterator[IO[bytes]]:
        """As `writing`, for a file too large for memory. From afar, it waits on the local disk."""
        if self.is_local:
            with self.writing() as stream:
                yield stream
            return
        with tempfile.TemporaryDirectory(prefix="dclust-") as scratch:
            draft = os.path.join(scratch, "draft")
            with open(draft, "wb") as stream:
                yield stream
            with_retries(self.fs.put_file, draft, self.path)

    @retried
    def read_bytes(self) -> bytes:
        return bytes(self.fs.cat_file(self.path))

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def write_json(self, value: Any, indent: int | None = 2) -> None:
        """With no `indent` it is one line, which Python writes ten times as fast."""
        self.write_text(_as_json(value, indent))

    @retried
    def write_text(self, text: str) -> None:
        with self.writing() as stream:
            stream.write(text.encode(errors="replace"))
            if self.is_local:
                _sync(stream)

    @retried
    def create_json(self, value: Any) -> bool:
        """Write unless the file exists, in one step. Returns whether it now holds this value."""
        data = _as_json(value).encode()
        try:
            if self.is_local:
                with self._draft(os.link) as stream:
                    stream.write(data)
                    _sync(stream)
            else:
                self.fs.pipe_file(self.path, data, mode="create")
        except OSError:
            # Servers word the refusal in several ways, and a retry may meet its own first try.
            if not self.exists():
                raise
            return self.read_bytes() == data
        return True

    def flush(self, names: Sequence[str]) -> None:
        """Make files of this folder last through a power cut."""
        for name in names if self.is_local else ():
            with open((self / name).path, "rb+") as stream:
                _sync(stream)

    @retried
    def move(self, target: "Location") -> None:
        """On an object store, a copy and then a delete, so the file may be seen in both places."""
        if self.is_local:
            os.replace(self.path, target.path)
        else:
            self.fs.cp_file(self.path, target.path)
            self.remove()

    @retried
    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm_file(self.path)

    def remove_drafts(self) -> None:
        """Clear what a process killed while `writing` in this folder left behind."""
        for name in self.names() if self.is_local else ():
            if name.startswith(_DRAFT):
                (self / name).remove()

    def remove_tree(self) -> None:
        at_once(Location._remove_any, [self / name for name in self.names()])
        self.remove_if_empty()

    def remove_if_empty(self) -> None:
        if self.parent.path:  # else it is a bucket
            with suppress(OSError):
                self.fs.rmdir(self.path)

    def _remove_any(self) -> None:
        is_link = self.is_local and os.path.islink(self.path)
        self.remove_tree() if self.is_folder() and not is_link else self.remove()

    @contextmanager
    def _draft(self, put_in_place: Callable[[str, str], None]) -> Iterator[IO[bytes]]:
        draft = self.parent / f"{_DRAFT}{uuid.uuid4().hex}"
        try:
            with open(draft.path, "wb") as stream:
                yield stream
            put_in_place(draft.path, self.path)
        except OSError as error:
            error.filename, error.filename2 = self.path, None
            raise
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft.path)


def at_once(function: Callable[[Location], T], places: Sequence[Location]) -> list[T]:
    """`function` of each place, side by side where each takes a round trip."""
    if not places or places[0].is_local:
        return list(map(function, places))
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(function, places))


def _as_json(value: Any, indent: int | None = 2) -> str:
    return json.dumps(value, indent=indent, allow_nan=False) + "\n"


def _sync(stream: IO[bytes]) -> None:
    """A power cut must not leave a commit empty."""
    stream.flush()
    os.fsync(stream.fileno())
