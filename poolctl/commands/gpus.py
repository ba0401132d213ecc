"""`poolctl gpus`, also installed as `check-gpu-availability`: the GPU pool to use now."""

import math
import re
import time
from collections.abc import Callable
from typing import Annotated

import typer

from capacity.durations import parse_seconds
from capacity.errors import UserError
from capacity.quantities import parse_memory
from capacity.text import did_you_mean, printable
from poolctl import options
from poolctl.gpus import report
from poolctl.gpus.ranking import Criteria, Preference
from poolctl.gpus.survey import Survey, look_elsewhere, matching, offers_in, take_survey
from poolctl.markup import Screen, note, print_json
from poolctl.target import ClusterName, NoCluster, Target, ZoneName, regions_in, trusted_account

FIRST_PAUSE, LONGEST_PAUSE = 2.0, 30.0


def command(
    filter: Annotated[
        str, typer.Argument(metavar="FILTER", help="Part of a type or label, such as h100.")
    ] = "",
    best: Annotated[
        bool, typer.Option("--best", help="Print the pool's name and nothing else.")
    ] = False,
    prefer: Annotated[Preference, typer.Option(help="value is TFLOPS for a euro.")] = "fastest",
    min_gpu_memory: Annotated[
        str | None, typer.Option(metavar="Q", help="For each GPU, such as 48GB.")
    ] = None,
    max_price: Annotated[
        float, typer.Option(metavar="EUR", show_default=False, help="A node's hour.")
    ] = math.inf,
    wait: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Keep looking, such as for 10m.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this group's pools, in its order.")
    ] = None,
    cluster: ClusterName = None,
    zone: ZoneName = None,
    stack: options.Stack = None,
    config: options.Config = None,
    account: options.AccountFile = None,
    format: options.Format = "text",
) -> None:
    """Show GPU stock, quota, prices and pools, and recommend the pool to use now."""
    if not max_price >= 0:
        raise UserError(f"--max-price {max_price:g} must be a price in EUR an hour, such as 2.50.")
    if wait and account:
        raise UserError(
            "A snapshot never changes, so there is nothing to wait for. "
            "Leave out --wait or --account."
        )
    gpu_memory = _gpu_memory(min_gpu_memory or "0")
    target = Target.of(stack, config, cluster, zone)
    members = [] if group is None else _members(group, target)
    criteria = Criteria(filter, prefer, gpu_memory, max_price, group, members)

    def look() -> Survey:
        source = trusted_account(account, target.file)
        try:
            return take_survey(source, target, criteria)
        except NoCluster:
            if target.home_zone and not best and format == "text":
                # Stock and quota matter before the first `up` too.
                report.show_offers(
                    matching(offers_in(source, target.home_zone), criteria), Screen()
                )
            raise

    survey = _look_until_usable(look, _seconds("0" if wait is None else wait))
    if not survey.best:
        # Finding the cluster has taken --best a round trip already where no stack file told the
        # region.
        hurried = best and not target.home_zone
        survey = look_elsewhere(
            survey, [survey.cluster.region] if hurried else regions_in(survey.account)
        )
    _print(survey, best, format)
    raise typer.Exit(0 if survey.best else 1)


def _members(group: str, target: Target) -> list[str]:
    if not target.stack:
        raise UserError(
            "A group's order is in the stack file. Run this in the project, or give --config FILE."
        )
    if group not in (groups := target.stack.groups):
        hint = did_you_mean(group, groups) or " Add it to kapsule-pools:groups."
        raise UserError(f"The stack file has no group {group!r}.{hint}")
    return [name for name in groups[group] if name in target.stack.enabled_pools]


def _look_until_usable(look: Callable[[], Survey], seconds: float) -> Survey:
    deadline, pause = time.monotonic() + seconds, FIRST_PAUSE
    while not (survey := look()).best and (left := deadline - time.monotonic()) > 0:
        reasons = "".join(
            f" {ranked.candidate.name}: {ranked.reason}." for ranked in survey.ranking
        )
        note(f"Waiting, {math.ceil(left)} s left. {report.nothing_usable(survey)}.{reasons}")
        time.sleep(min(pause, left))
        pause = min(pause * 2, LONGEST_PAUSE)
    return survey


def _print(survey: Survey, best: bool, format: str) -> None:
    if format == "json":
        print_json(report.recommendation(survey) if best else report.document(survey))
    elif not best:
        report.show(survey, Screen())
    elif survey.best:
        print(printable(survey.best.candidate.name))
    if best and not survey.best:
        report.show_recommendation(survey, Screen(stderr=True))


def _gpu_memory(text: str) -> int:
    try:
        # Nobody counts a GPU's memory in bytes, so a small bare number is GB.
        return parse_memory(f"{text}G" if re.fullmatch(r"\d{1,3}", text) else text)
    except ValueError as error:
        raise UserError(f"--min-gpu-memory {text} {error}.") from None


def _seconds(duration: str) -> float:
    if (seconds := parse_seconds(duration)) is None:
        raise UserError(f"--wait {duration} must be a duration such as 90s, 10m or 1h30m.")
    return seconds
