"""Atomic writes: a reader gets the old content or the new, never a partial file."""

import secrets
from pathlib import Path

_TEMPORARY_SUFFIX = ".invrep-tmp"


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path` atomically, creating its directory. An OSError names `path`.

    `invrep.ownership` decides whether a path may be replaced.
    """
    temporary_path = path.with_name(f".{secrets.token_hex(8)}{_TEMPORARY_SUFFIX}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)
        temporary_path.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def remove_temporary_files(directory: Path) -> None:
    """Remove the temporary files of processes that were killed during `write_atomically`."""
    for path in directory.glob(f".*{_TEMPORARY_SUFFIX}"):
        path.unlink(missing_ok=True)
