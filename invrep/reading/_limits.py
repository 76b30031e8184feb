"""The size limits of a file, and decompression within them."""

import bz2
import gzip
import io
import lzma
import struct
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Literal

import pyarrow as pa

from invrep.errors import InputError

LIMITS = {"bytes": 2**30, "values": 100_000_000, "columns": 10_000}

_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_CHUNK_SIZE = 2**20


def check_limit(path: Path, size: int, unit: Literal["bytes", "values", "columns"]) -> None:
    """Raise `InputError` if `size`, a lower bound on the size of `path`, exceeds its limit."""
    if size > LIMITS[unit]:
        raise InputError(
            f"{path} holds at least {size:,} {unit}, past the limit of {LIMITS[unit]:,}"
        )


@contextmanager
def open_decompressed(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """Yield the decompressed content of `path`, and the lowercase suffix that names its format.

    Raises:
        InputError: The content exceeds the byte limit, or a `.zip` does not hold exactly one file.
    """
    suffix = path.suffix.lower()
    with ExitStack() as stack:
        if suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            # macOS adds hidden metadata files to an archive.
            members = [
                member
                for member in archive.infolist()
                if not member.is_dir() and not Path(member.filename).name.startswith(".")
            ]
            if len(members) != 1:
                raise InputError(f"{path} must hold one file, but holds {len(members):,}")
            check_limit(path, members[0].file_size, "bytes")
            stream, name = io.BytesIO(archive.read(members[0])), members[0].filename
        elif suffix in _DECOMPRESSORS:
            file = stack.enter_context(_DECOMPRESSORS[suffix](path))
            while file.read(_CHUNK_SIZE):  # these formats declare no size that can be trusted
                check_limit(path, file.tell(), "bytes")
            file.seek(0)
            stream, name = io.BytesIO(file.read()), path.stem
        else:
            yield stack.enter_context(path.open("rb")), suffix
            return
        yield stream, Path(name).suffix.lower()


def check_archive_size(path: Path, stream: IO[bytes]) -> None:
    """Apply the byte limit to the members of a ZIP container, such as `.npz` or `.xlsx`."""
    with zipfile.ZipFile(stream) as archive:
        check_limit(path, sum(member.file_size for member in archive.infolist()), "bytes")
    stream.seek(0)


def check_feather_size(path: Path, content: pa.Buffer) -> None:
    """Apply the byte and value limits to a Feather file, without decompressing it.

    PyArrow reports these sizes only after decompression, so they are read from each message's
    FlatBuffers header. The field indices are those of Arrow's `Message.fbs`.
    """
    byte_count = value_count = 0
    for message in pa.ipc.MessageReader.open_stream(content[8:]):  # after the magic number
        if message.type == "schema":
            continue
        header = message.metadata.to_pybytes()
        batch = _find_field(header, _unpack_integer("<I", header, 0), 2)
        if message.type == "dictionary":
            batch = _find_field(header, batch, 1)
        value_count += sum(length for length, _ in _read_pairs(header, batch, 1))
        is_compressed = _find_field(header, batch, 3) > 0
        for offset, length in _read_pairs(header, batch, 2):
            # A compressed buffer starts with its decompressed length, or -1 if it is stored as is.
            declared = (
                _unpack_integer("<q", message.body, offset) if is_compressed and length else 0
            )
            byte_count += max(length, declared)
    check_limit(path, byte_count, "bytes")
    check_limit(path, value_count, "values")


def _unpack_integer(layout: str, buffer: bytes, offset: int) -> int:
    return struct.unpack_from(layout, buffer, offset)[0]


def _find_field(header: bytes, table: int, index: int) -> int:
    """Return the offset of the object in field `index` of a FlatBuffers table, or 0 if absent."""
    vtable, slot = table - _unpack_integer("<i", header, table), 4 + 2 * index
    offset = (
        _unpack_integer("<H", header, vtable + slot)
        if slot < _unpack_integer("<H", header, vtable)
        else 0
    )
    return offset and table + offset + _unpack_integer("<I", header, table + offset)


def _read_pairs(header: bytes, table: int, index: int) -> Iterator[tuple[int, int]]:
    """Iterate over the vector of int64 pairs in field `index` of a FlatBuffers table."""
    start = _find_field(header, table, index) + 4
    return struct.iter_unpack(
        "<qq", header[start : start + 16 * _unpack_integer("<I", header, start - 4)]
    )
