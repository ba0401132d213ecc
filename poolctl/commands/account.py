"""`poolctl account`: print a snapshot of the account's data."""

import sys
from typing import Annotated

import typer

from capacity.errors import UserError
from capacity.live import LiveAccount
from capacity.scaleway.names import REGIONS, check_region
from capacity.snapshot import Snapshot, take_snapshot
from capacity.text import printable
from poolctl import options
from pools.spec.stack_file import StackFile


def command(
    stack: options.Stack = None,
    config: options.Config = None,
    region: Annotated[
        str | None, typer.Option(metavar="R", help="The stack file's, or else your default.")
    ] = None,
    account: options.AccountFile = None,
    format: options.Format = "json",
) -> None:
    """Print a dated snapshot of quota, catalog and clusters, for --account.

    It is JSON, and holds no secret.
    """
    file = options.optional_stack_file(stack, config)
    data = options.open_account(account, file)
    if isinstance(data, LiveAccount):
        zones = [pool.zone for pool in file.spec.node_pools] if file and not region else []
        data, left_out = take_snapshot(data, _region(region, file, data), zones)
        for reason in left_out:
            print(printable(f"Left out. {reason}"), file=sys.stderr)
    assert isinstance(data, Snapshot)
    print(data.to_json())


def _region(given: str | None, file: StackFile | None, account: LiveAccount) -> str:
    region = given or (file and file.spec.cluster.region) or account.default_region() or REGIONS[0]
    try:
        return check_region(region)
    except ValueError as error:
        raise UserError(f"There is no region {region}: --region {error}") from None
