"""Writing a file whole, and never over one that a user wrote or edited.

As in src/storage/output.c, a file's seal is the digest of its bytes, kept in an extended
attribute or, where there are none, in .NAME.seal beside it.
"""

import contextlib
import hashlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

from ._common import Error, FilePath

ATTRIBUTE = "user.amsa.seal"


def _digest(path: Path) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest().encode()


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.seal")


def _seal(written: Path, path: Path, digest: bytes) -> None:
    try:
        os.setxattr(written, ATTRIBUTE, digest)
    except (OSError, AttributeError):
        _beside(path).write_bytes(digest)


def _seal_of(path: Path) -> bytes | None:
    try:
        return os.getxattr(path, ATTRIBUTE)
    except (OSError, AttributeError):
        return _beside(path).read_bytes() if _beside(path).exists() else None


@contextlib.contextmanager
def replacing(path: FilePath, refusal: str | None) -> Iterator[Path]:
    """Gives a temporary name to write to, and then renames that file to `path`.

    A user's file there is refused with `refusal`; or replaced, if that is None.
    """
    real = Path(path).resolve()
    temporary = real.with_name(f".amsa-{uuid.uuid4().hex}{Path(path).suffix}")
    try:
        yield temporary
        digest = _digest(temporary)
        at_stake = refusal and real.exists() and real.stat().st_size
        if at_stake and _digest(real) not in (digest, _seal_of(real)):
            raise Error(f"{path} exists and {refusal}")
        _seal(temporary, real, digest)
        temporary.replace(real)
    except OSError as fault:
        cause = os.strerror(fault.errno) if fault.errno else fault
        raise Error(f"{path}: cannot be written: {cause}") from None
    finally:
        if temporary.exists():
            temporary.unlink()
