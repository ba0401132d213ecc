"""`poolctl packs`: write the two policy packs, for use on any stack."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from capacity.errors import UserError
from policies.rules import PACKS
from poolctl import options
from poolctl.markup import note
from poolctl.pack_folders import is_free_for, write_packs


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    portable: Annotated[
        bool,
        typer.Option(
            "--portable", help="Give each pack its own code and requirements, to commit or publish."
        ),
    ] = False,
    format: options.Format = "text",
) -> None:
    """Write the kapsule and dra policy packs into DIR.

    They run in the current Python environment, unless they are --portable.
    """
    try:
        taken = [
            str(folder / pack)
            for pack in PACKS
            if not is_free_for(pack, folder / pack, portable=portable)
        ]
        if taken:
            is_portable = all(is_free_for(pack, folder / pack, portable=True) for pack in PACKS)
            fix = "Add --portable to update, or give" if is_portable else "Give"
            raise UserError(f"{' and '.join(taken)} would be overwritten. {fix} another DIR.")
        packs = write_packs(folder, portable=portable)
    except OSError as error:
        raise UserError(
            f"Cannot write to {folder}: {error.strerror}. Fix that, or give another DIR."
        ) from None
    print(
        json.dumps({pack.name: str(pack) for pack in packs})
        if format == "json"
        else "\n".join(map(str, packs))
    )
    example = shlex.quote(str(packs[0]))
    if portable:
        note(f"On each machine, install one with: pulumi -C {example} install")
    note(f"Use one with: pulumi preview --policy-pack {example}")
    if not portable:
        note("They name this environment by its path. To commit or publish them, add --portable.")
