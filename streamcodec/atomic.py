"""Writing files so that a failure never costs what was there before."""

import errno
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():
        yield path  # a device or named pipe holds nothing to lose, and must not be replaced
        return
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    except OSError as error:
        if error.errno in _NO_ROOM or str(error.filename) == str(draft):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
