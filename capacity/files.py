from functools import partial
from itertools import islice
from pathlib import Path

from capacity.errors import UserError

PIECE = 2**14
STDIN = "-"


def file_name(file: str) -> str:
    return "<stdin>" if file == STDIN else file


def read_limited(path: Path, what: str, limit_mib: float) -> bytes:
    try:
        with path.open("rb") as file:
            # In pieces: one read would reserve the whole limit, however small the file.
            content = b"".join(
                islice(iter(partial(file.read, PIECE), b""), int(limit_mib * 2**20) // PIECE + 1)
            )
    except OSError as error:
        raise UserError(
            f"Cannot read the {what} {path}: {error.strerror}. Check the path."
        ) from None
    if len(content) > limit_mib * 2**20:
        raise UserError(
            f"{path} is over {limit_mib} MiB, the limit for a {what}. "
            "Check that it is the right file."
        )
    return content
