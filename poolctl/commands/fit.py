"""`poolctl fit`: the cheapest pool that holds a job."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from capacity.account import Account
from capacity.availability import Supply
from capacity.errors import UserError
from capacity.pods import Pod
from capacity.pricing import euros
from capacity.quantities import parse_cpu, parse_memory
from capacity.scaleway.records import InstanceType
from capacity.scheduling import GROUP_PREFIX, node_selector, tolerations
from poolctl import options
from poolctl.fitting import PoolFit, cheapest_type, try_pools
from poolctl.markup import Screen, print_json
from poolctl.target import trusted_account
from pools.spec import StackSpec
from pools.spec.kinds import burst_kind_for

T = TypeVar("T")


def command(
    memory: Annotated[
        str, typer.Option(metavar="Q", show_default=False, help="Such as 60Gi, 60G or 60GB.")
    ] = "0",
    cpu: Annotated[
        str, typer.Option(metavar="N", show_default=False, help="Such as 8, 0.5 or 500m.")
    ] = "0",
    gpus: Annotated[
        int, typer.Option(metavar="N", min=0, show_default=False, help="GPUs on one node.")
    ] = 0,
    stack: options.Stack = None,
    config: options.Config = None,
    account: options.AccountFile = None,
    format: options.Format = "text",
) -> None:
    """Name the cheapest declared pool that can run a job now, and say why each of the others does not."""
    job = Pod.needing(
        memory=_parsed("--memory", memory, parse_memory),
        cpu=_parsed("--cpu", cpu, parse_cpu),
        gpus=gpus,
    )
    if not job.requests:
        raise UserError(
            "Say what the job needs with --memory, --cpu or --gpus, "
            "as in `poolctl fit --memory 60G`."
        )
    file = options.stack_file(stack, config)
    data = trusted_account(account, file)
    fits = try_pools(job, file.spec, data)
    best = next((fit for fit in fits if not fit.reasons), None)
    other = None if best else cheapest_type(job, file.spec, data)
    if format == "json":
        print_json(_document(best, fits, other, file.spec) | {"source": data.source})
    else:
        later = [] if best or other else _for_later(job, file.spec, data)
        _show(best, fits, other, file.spec, later, screen := Screen())
        screen.line()
        screen.line((f"Account data: {data.source}.", "dim"))
    raise typer.Exit(0 if best else 1)


def _parsed(option: str, text: str, parse: Callable[[str], T]) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise UserError(f"{option} {text} {error}.") from None


def _for_later(job: Pod, stack: StackSpec, account: Account) -> list[str]:
    """The fix that names a type which holds the job, and what stands in its way now."""
    if not (type := cheapest_type(job, stack, account, available=False)):
        return []
    obstacles = "; ".join(map(str, Supply(account, type.name, stack.cluster.zone).obstacles()))
    return [f"use {type.name} once this is over: {obstacles}"]


def _show(
    best: PoolFit | None,
    fits: list[PoolFit],
    other: InstanceType | None,
    stack: StackSpec,
    later: list[str],
    screen: Screen,
) -> None:
    zone = stack.cluster.zone
    has_room = any(not fit.misfits and fit.hourly for fit in fits)
    none = (
        "No declared pool that holds the job can run it now"
        if has_room
        else "No declared pool holds the job"
    )
    if best:
        screen.line(
            (best.name, "green"),
            f" is the cheapest pool that holds the job: {best.type}, {_an_hour(best.hourly)}.",
        )
        if best.slice:
            screen.line((f"For each GPU, the job gets a {best.slice}.", "yellow"))
        screen.how_to_land(best.name, stack.pools[best.name].node_taints)
    elif other:
        screen.line(
            (f"{none}.", "red"),
            f" The cheapest type for it with stock and quota in {zone} is {other.name}, ",
            f"{_an_hour(other.hourly_price)}.",
        )
        screen.fix(f"add a pool such as {{kind: {burst_kind_for(other.name)}, type: {other.name}}}")
    else:
        screen.line((none, "red"), f", nor would any type with stock and quota in {zone}.")
        screen.fix(*later, "split the job")
    if others := [fit for fit in fits if fit is not best]:
        screen.heading("Passed over")
    for fit in others:
        screen.line(
            f"{fit.name}: "
            f"{'; '.join(fit.reasons) or f'it holds the job too, at {_an_hour(fit.hourly)}'}."
        )
    if groups := _groups(fits, stack):
        screen.heading("Groups")
    for group in groups:
        selector = f"{GROUP_PREFIX}{group['name']}=true"
        held = f"only {', '.join(group['pools'])}" if group["misfits"] else "every pool"
        screen.line(f"{selector}: the job fits {held}.")


def _groups(fits: list[PoolFit], stack: StackSpec) -> list[dict[str, Any]]:
    """Those with a pool that suits the job, whether or not it can get a node now."""
    is_misfit = {fit.name: bool(fit.misfits) for fit in fits}
    groups = [
        {
            "name": group,
            "pools": [name for name in members if is_misfit.get(name) is False],
            "misfits": [name for name in members if is_misfit.get(name)],
        }
        for group, members in stack.groups.items()
    ]
    return [group for group in groups if group["pools"]]


def _an_hour(price: float | None) -> str:
    return f"{euros(price)} an hour" if price else "no price"


def _document(
    best: PoolFit | None, fits: list[PoolFit], other: InstanceType | None, stack: StackSpec
) -> dict[str, Any]:
    return {
        "pool": best and best.name,
        "type": best and best.type,
        "hourly": best and best.hourly,
        "nodeSelector": best and node_selector(best.name),
        "tolerations": best and tolerations(stack.pools[best.name].node_taints),
        "pools": [
            {
                "name": fit.name,
                "type": fit.type,
                "hourly": fit.hourly,
                "reasons": fit.reasons,
                "fits": not fit.reasons,
                "slice": fit.slice,
            }
            for fit in fits
        ],
        "groups": _groups(fits, stack),
        "suggestion": other
        and {"kind": burst_kind_for(other.name), "type": other.name, "hourly": other.hourly_price},
    }
