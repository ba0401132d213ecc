"""`poolctl adopt`: print a stack file for a running cluster, or for a Terragrunt file alone."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from capacity.account import Account
from capacity.errors import UserError
from capacity.live import LiveAccount
from capacity.scaleway.names import REGIONS, region_of
from capacity.snapshot import Snapshot
from capacity.text import printable
from poolctl import options
from poolctl.adopt.draft import Draft
from poolctl.adopt.running import draft_for, find_cluster
from poolctl.adopt.terragrunt import Module
from poolctl.markup import print_json
from poolctl.target import trusted_account
from pools.checks.preflight import check_stack


def command(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="TERRAGRUNT_FILE", help="The old module's terragrunt.hcl or .tfvars."
        ),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="NAME", help="The cluster's name, or region/id.")
    ] = None,
    region: Annotated[
        str | None, typer.Option(metavar="R", help="The file's, or else your default.")
    ] = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Convert the file alone, for a new cluster.")
    ] = False,
    zone: Annotated[
        str | None, typer.Option(metavar="Z", help="That new cluster's.  [default: fr-par-2]")
    ] = None,
    account: options.AccountFile = None,
    format: options.Format = "text",
) -> None:
    """Print a stack file whose first `up` imports a running cluster and changes nothing.

    Use Pulumi 3.252 or later.
    """
    module = Module(file) if file else None
    if zone and not offline:
        raise UserError(
            "--zone goes with --offline. "
            "A running cluster's zones are read from it; give its --region."
        )
    if not offline:
        draft = _running(trusted_account(account, None), module, cluster, region)
    elif module:
        draft = module.convert(zone, region, cluster)
        if account:
            draft.findings = check_stack(draft.spec, Snapshot.read(account), options.today())
    else:
        raise UserError(
            "--offline converts a file. Name it, as in `poolctl adopt terragrunt.hcl --offline`."
        )
    if format == "json":
        print_json(draft.to_json())
    else:
        print(draft.to_yaml(), end="")
        print("\n".join(draft.warnings()).lstrip(), file=sys.stderr)


def _running(
    account: Account, module: Module | None, name: str | None, region: str | None
) -> Draft:
    if module:
        name = name or module.identity("cluster_name", "--cluster")
    if name and "/" in name and name.partition("/")[0] in REGIONS:
        region = name.partition("/")[0]
    region = (
        region or (module and module.identity("region", "--region")) or _usual_region(account)
    ).lower()
    if region not in REGIONS:
        raise UserError(f"There is no region {region}. Give --region one of {', '.join(REGIONS)}.")
    if not (live := find_cluster(account, region, name)):
        others = ", ".join(each.name for each in account.clusters(region))
        advice = (
            "Check --cluster, --region and SCW_DEFAULT_PROJECT_ID. "
            "For a new cluster, use --offline."
        )
        missing = (
            f"There is no cluster {name} in {region}, only {others}"
            if others
            else f"{region} has no cluster"
        )
        print(printable(f"{missing}. {advice}"), file=sys.stderr)
        raise typer.Exit(1)
    draft = draft_for(account, live, options.today())
    if not account.is_live:
        draft.cautions.append(
            "This is from a snapshot, and `up` would undo any change made since. Adopt again, live."
        )
    if module:
        draft.left_out += module.disagreements(draft)
    return draft


def _usual_region(account: Account) -> str:
    if isinstance(account, LiveAccount):
        return account.default_region() or region_of(account.default_zone() or "") or REGIONS[0]
    assert isinstance(account, Snapshot)
    return account.facts.region
