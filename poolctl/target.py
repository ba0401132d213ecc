"""Which account and cluster a command is about. It is never simply the first one in a list."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from capacity.account import Account
from capacity.errors import NotFound, UserError
from capacity.pools import NodePool
from capacity.scaleway.names import REGIONS, bare_id, check_zone, region_of
from capacity.scaleway.records import LiveCluster
from capacity.snapshot import Snapshot
from capacity.text import counted, did_you_mean
from policies.settings.guardrails import Guardrails
from poolctl import options
from poolctl.markup import note
from pools.spec import StackSpec
from pools.spec.stack_file import StackFile

ClusterName = Annotated[
    str | None,
    typer.Option(
        "--cluster",
        metavar="NAME",
        help="A name or id.  [default: the stack's, or else the only one]",
    ),
]
ZoneName = Annotated[
    str | None, typer.Option("--zone", metavar="ZONE", help="Look only at pools in this zone.")
]


class NoCluster(UserError):
    pass


def trusted_account(snapshot: Path | None, file: StackFile | None) -> Account:
    account = options.open_account(snapshot, file)
    guardrails = file.spec.guardrails if file else Guardrails()
    if stale := options.too_old(account, guardrails.account_max_age):
        if not guardrails.allow_unchecked:
            raise UserError(stale.message)
        note(stale.message)
    return account


@dataclass(frozen=True)
class Target:
    file: StackFile | None
    name: str | None = None  # from the command line, which beats the file
    zone: str | None = None

    @classmethod
    def of(
        cls, stack: str | None, config: Path | None, name: str | None, zone: str | None = None
    ) -> "Target":
        if name is not None and not name.strip():
            # An unset variable in CI must not pick some other cluster.
            raise UserError(
                "--cluster is empty. Give a cluster's name or id, or leave the option out."
            )
        try:
            zone = None if zone is None else check_zone(zone)
        except ValueError as error:
            raise UserError(f"There is no zone {zone}: --zone {error}") from None
        try:
            file = options.optional_stack_file(stack, config)
            _ = file and file.spec
        except UserError:
            if stack or config or not name:
                raise
            note("The stack file has errors and is left aside. `poolctl check` lists them.")
            file = None
        return cls(file, name and name.strip(), zone)

    @property
    def stack(self) -> StackSpec | None:
        """The stack, unless the command line asks for another cluster than its own."""
        if not self.file:
            return None
        spec = self.file.spec.cluster
        own_names = (None, spec.name, spec.import_id, spec.import_id and bare_id(spec.import_id))
        return self.file.spec if self.name in own_names else None

    @property
    def home_zone(self) -> str | None:
        return self.zone or (self.stack.cluster.zone if self.stack else None)

    def find(self, account: Account) -> LiveCluster:
        if stack := self.stack:
            if cluster := declared_cluster(stack, account):
                return cluster
            spec = stack.cluster
            raise _missing(
                spec.import_id or spec.name, [spec.region], account.clusters(spec.region)
            )
        regions = [region_of(self.zone)] if self.zone else regions_in(account)
        account.prefetch(*(partial(account.clusters, region) for region in regions))
        clusters = [cluster for region in regions for cluster in _clusters(account, region)]
        matches = [
            each
            for each in clusters
            if not self.name or each.name == self.name or each.id == bare_id(self.name)
        ]
        if len(matches) == 1:
            return matches[0]
        if matches:
            listed = ", ".join(
                f"{cluster.name} ({cluster.region}/{cluster.id})" for cluster in matches
            )
            raise UserError(
                f"There are {counted(len(matches), 'cluster')}: {listed}. "
                "Say which one with --cluster."
            )
        raise _missing(self.name, regions, clusters)


def regions_in(account: Account) -> list[str]:
    return [account.facts.region] if isinstance(account, Snapshot) else list(REGIONS)


def declared_cluster(stack: StackSpec, account: Account) -> LiveCluster | None:
    spec = stack.cluster
    return account.find_cluster(spec.region, id=spec.import_id, name=spec.name)


def trusts_quota(stack: StackSpec | None, pool: NodePool, account: Account) -> bool:
    """Whether a quota that the account does not list passes for the pool, as it does in the rule `quota-unknown`."""
    waiver = stack.guardrails.waiver("quota-unknown", pool.name) if stack else None
    is_waived = waiver is not None and waiver.until >= options.today()
    return is_waived or not account.has_gpus(pool.type, pool.zone)


def _clusters(account: Account, region: str) -> list[LiveCluster]:
    try:
        return account.clusters(region)
    except NotFound:
        if region == REGIONS[0]:
            raise
        return []  # A young region may have no Kapsule yet.


def _missing(name: str | None, regions: list[str], others: list[LiveCluster]) -> NoCluster:
    hint = did_you_mean(name or "", (cluster.name for cluster in others))
    return NoCluster(
        f"This Project has no cluster {f'{name} ' if name else ''}in {', '.join(regions)}.{hint} "
        "Check the credentials and SCW_DEFAULT_PROJECT_ID, or create the cluster with `pulumi up`."
    )
