"""Writing files so that a failure never costs what was there before."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
