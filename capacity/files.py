from pathlib import Path

from capacity.errors import UserError


def read_limited(path: Path, what: str, limit_mib: float) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(int(limit_mib * 2**20) + 1)
    except OSError as error:
        raise UserError(f"Cannot read the {what} {path}: {error.strerror}. Check the path.") from None
    if len(content) > limit_mib * 2**20:
        raise UserError(f"{path} is over {limit_mib} MiB, the limit for a {what}. Check that it is the right file.")
    return content
