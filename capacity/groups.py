"""Groups of pools in order of preference, and the one ranking that the autoscaler's priority expander is given."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import groupby, pairwise

from capacity.errors import UserError
from capacity.scaleway.names import family_has_gpus
from capacity.scaleway.records import InstanceType
from capacity.scaleway.tags import LABEL_NAME
from capacity.scheduling import GROUP_PREFIX
from capacity.text import did_you_mean

Groups = Mapping[str, Sequence[str]]  # each group's pools, the most wanted first

# Rough EUR an hour. They only put pools in order while the catalog has no price.
GUESS_FOR_A_GPU = {"L4": 0.8, "RENDER": 1.2, "L40S": 1.5, "H100": 3.0}
GUESS_FOR_ANOTHER_GPU = 8.0
GUESS_FOR_A_CORE, GUESS_FOR_A_GB, GUESS_FOR_ANOTHER_TYPE = 0.02, 0.004, 0.1


class InvalidGroups(UserError, ValueError):
    """It is a ValueError too, so that pydantic reports it as an error in the stack file."""


def rank_pools(prices: Mapping[str, float], groups: Groups) -> dict[str, int]:
    """The rank of each pool in `prices`.

    Of the pools that fit a pod, the autoscaler wakes one with the lowest. The cheapest comes first,
    and pools of one price share a rank. A member that is cheaper than one before it in its group
    moves back to just behind that one. No pool moves forward, so a group never puts a costly pool
    ahead of a cheaper one outside the group. Members that `prices` lacks are skipped. Raises
    `InvalidGroups` if orders clash.
    """
    ahead_of = _pools_ahead(groups, prices)
    places = {pool: (price, 0) for pool, price in prices.items()}
    for pool in _in_order(ahead_of):
        for other in ahead_of.get(pool, ()):
            price, steps_behind = places[other]
            places[pool] = max(places[pool], (price, steps_behind + 1))
    ranks = {place: rank for rank, place in enumerate(sorted(set(places.values())))}
    return {pool: ranks[place] for pool, place in places.items()}


def ranking_price(type: str, listed: InstanceType | None) -> float:
    """The catalog's price, or else a guess from the type's name."""
    if listed and listed.hourly_price:
        return listed.hourly_price
    if family_has_gpus(type):
        gpus = re.search(r"-(\d+)-", type)
        for_one = GUESS_FOR_A_GPU.get(type.partition("-")[0], GUESS_FOR_ANOTHER_GPU)
        return for_one * (int(gpus[1]) if gpus else 1)
    size = re.search(r"(\d+)C-(\d+)G", type)
    return (
        int(size[1]) * GUESS_FOR_A_CORE + int(size[2]) * GUESS_FOR_A_GB
        if size
        else GUESS_FOR_ANOTHER_TYPE
    )


def check_groups(
    groups: Groups, declared: Collection[str] | None = None, disabled: Collection[str] = ()
) -> None:
    """Raises `InvalidGroups` for the first error.

    `declared` is None while the pools are not known.
    """
    for group, members in groups.items():
        if error := next(_errors(group, members, declared), None):
            raise InvalidGroups(error)
    enabled = {pool for members in groups.values() for pool in members if pool not in disabled}
    _in_order(_pools_ahead(groups, enabled))


def _errors(group: str, members: Sequence[str], declared: Collection[str] | None) -> Iterator[str]:
    if not re.fullmatch(LABEL_NAME, group):
        yield (
            f"the group {group} would be the label {GROUP_PREFIX}{group}, "
            "so give it a name of up to 63 letters, digits and . _ - between them."
        )
    if isinstance(members, str) or not members:
        yield (
            f"the group {group} needs a list of pools, the most wanted first. "
            "Add one, or remove the group."
        )
    for pool, times in Counter(members).items():
        if times > 1:
            yield f"the group {group} names {pool} {times} times. Keep one."
        if declared is not None and pool not in declared:
            hint = did_you_mean(pool, declared) or " Declare it, or take it out of the group."
            yield f"the group {group} names {pool}, and there is no such pool.{hint}"


def _pools_ahead(groups: Groups, pools: Collection[str]) -> dict[str, dict[str, str]]:
    """For each pool, the pools right before it, each with a group that says so."""
    ahead_of: dict[str, dict[str, str]] = defaultdict(dict)
    for group, members in groups.items():
        for first, second in pairwise(pool for pool in dict.fromkeys(members) if pool in pools):
            ahead_of[second].setdefault(first, group)
    return ahead_of


def _in_order(ahead_of: Mapping[str, Mapping[str, str]]) -> list[str]:
    try:
        return list(TopologicalSorter(ahead_of).static_order())
    except CycleError as error:
        steps = [
            (ahead_of[second][first], first, second) for first, second in pairwise(error.args[1])
        ]
        raise InvalidGroups(_clash(steps)) from None


def _clash(steps: list[tuple[str, str, str]]) -> str:
    """From the steps of a cycle, each a group and two pools in that group's order."""
    # Start where the group changes, so that no group's steps are split over the two ends.
    start = next(index for index, step in enumerate(steps) if step[0] != steps[index - 1][0])
    runs = [
        list(run) for _, run in groupby(steps[start:] + steps[:start], key=lambda step: step[0])
    ]
    *orders, last = [f"{run[0][0]} puts {run[0][1]} before {run[-1][2]}" for run in runs]
    return (
        f"the groups' orders clash: {', '.join(orders)}, and {last}. The autoscaler has one "
        "ranking for the whole cluster, so reorder one of these groups, or give it pools of its "
        "own."
    )
