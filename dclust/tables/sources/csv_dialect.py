"""How a CSV file is written: its encoding, its delimiter, and where its header is."""

from dataclasses import dataclass

from dclust.errors import InputError
from dclust.limits import LONGEST_LINE
from dclust.spelling import option


@dataclass(frozen=True)
class CsvDialect:
    """What was found of one file, or given."""

    encoding: str
    delimiter: str
    quote: str | None
    escape: str | None
    skip: int
    """The lines before the first row: any title, and the header."""
    names: tuple[str, ...]
    has_header: bool


def decoded(data: bytes, encoding: str, file: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeError as error:
        raise not_in_encoding(file, encoding) from error


def as_utf8(data: bytes, encoding: str, file: str) -> bytes:
    if encoding == "utf-8" and data.isascii():
        return data
    return decoded(data, encoding, file).encode()


def not_in_encoding(file: str, encoding: str) -> InputError:
    return InputError(
        f"{file} is not {encoding} text. Give its {option('encoding')}, such as cp1250."
    )


def too_long(file: str) -> InputError:
    return InputError(f"{file} has a line past the limit of {LONGEST_LINE // 2**20} MB.")
