"""A path on a file system. Its text is never expanded as a pattern."""

import json
import os
import posixpath
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem, make_path_posix

from dclust.errors import InputError

_DRAFT = ".dclust-draft-"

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
        try:
            fs, path = fsspec.url_to_fs(text)
        except (ValueError, ImportError) as error:
            raise InputError(f"Cannot open {text.split('://')[0]}:// paths: {error}") from None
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

    def exists(self) -> bool:
        return bool(self.fs.exists(self.path))

    def is_folder(self) -> bool:
        return bool(self.fs.isdir(self.path))

    def names(self) -> list[str]:
        """What a folder holds; nothing if there is no such folder."""
        if not self.is_folder():
            return []
        self.fs.invalidate_cache(self.path)
        return [
            posixpath.basename(path.rstrip("/")) for path in self.fs.ls(self.path, detail=False)
        ]

    def make_folder(self) -> None:
        self.fs.makedirs(self.path, exist_ok=True)

    def open(self) -> IO[bytes]:
        stream: IO[bytes] = self.fs.open(self.path, "rb")
        return stream

    @contextmanager
    def writing(self) -> Iterator[IO[bytes]]:
        """A file that appears whole or not at all, so it is safe to write twice at once."""
        draft = self.parent / f"{_DRAFT}{uuid.uuid4().hex}" if self.is_local else self
        try:
            with self.fs.open(draft.path, "wb") as stream:
                yield stream
            if self.is_local:
                draft.move(self)
        except BaseException:
            draft.remove()
            raise

    def read_json(self) -> Any:
        return json.loads(self.fs.cat_file(self.path))

    def write_json(self, value: Any) -> None:
        self.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n")

    def write_text(self, text: str) -> None:
        with self.writing() as stream:
            stream.write(text.encode(errors="replace"))
            if self.is_local:  # a power cut must not leave a commit empty
                stream.flush()
                os.fsync(stream.fileno())

    def move(self, target: "Location") -> None:
        if self.is_local:
            os.replace(self.path, target.path)
        else:
            self.fs.cp_file(self.path, target.path)
            self.remove()

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm_file(self.path)

    def remove_drafts(self) -> None:
        """Clear what a process killed while `writing` in this folder left behind."""
        for name in self.names():
            if name.startswith(_DRAFT):
                (self / name).remove()

    def remove_tree(self) -> None:
        for name in self.names():
            child = self / name
            child.remove_tree() if child.is_folder() else child.remove()
        with suppress(OSError):
            self.fs.rmdir(self.path)
