"""Pods on pools. tests/e2e/test_scheduler_parity.py has the real scheduler's word on `most_pods`."""

from itertools import product
from random import Random

from capacity.candidates import CandidatePool
from capacity.nodes import Reserve, node_template
from capacity.pods import Apart, Pod
from capacity.pools import NodePool
from capacity.room import Packing, shortfall
from capacity.scaleway.records import InstanceType

TYPE = InstanceType(name="TEN", cpus=10, memory=2**36, hourly_price=1)


def pool(name="p", least=0, most=3):
    made = NodePool(name=name, type=TYPE.name, zone="fr-par-2", min_nodes=least, max_nodes=most)
    return CandidatePool(made, node_template(made, TYPE, Reserve(cpu=0)), TYPE)


def fits(cpus, *pools):
    return [each.attempt(Pod.needing(cpu=cpus)) for each in pools]


def test_nodes_that_are_up_are_filled_before_one_is_added():
    cheap, standing, packing = pool("cheap"), pool("standing", 1, 1), Packing()
    assert packing.add(fits(4, cheap, standing), 5) == {standing: 2, cheap: 3}
    assert packing.add(fits(2, cheap, standing), 5) == {cheap: 4, standing: 1}
    assert (packing.size(cheap), packing.size(standing)) == (2, 1)


def test_pods_that_keep_apart_keep_a_node_each():
    only, packing = pool(), Packing()
    packing.add([only.attempt(Pod(apart=(Apart("kubernetes.io/hostname"),)))], 2)
    assert packing.size(only) == 2


def test_a_trial_leaves_the_packing_as_it_was():
    only, packing = pool(), Packing()
    packing.add(fits(6, only), 1)
    assert [packing.unplaced([(fits(6, only), 3)]) for _ in range(2)] == [1, 1]
    assert packing.size(only) == 1


def test_huge_numbers_are_counted_and_not_walked():
    vast = pool(most=10**9)
    assert Packing().unplaced([(fits(3, vast), 10**12)]) == 10**12 - 3 * 10**9


def test_a_shortfall_is_certain_only_where_no_packing_exists_and_none_is_missed():
    random, only, outcomes = Random(1), pool(most=2), set()
    for _ in range(300):
        sizes = {random.randint(1, 9): random.randint(1, 3) for _ in range(random.randint(1, 3))}
        pods = [size for size, number in sizes.items() for _ in range(number)]
        can_fit = any(
            sum(pods) - 10 <= sum(size for size, is_here in zip(pods, here, strict=True) if is_here) <= 10
            for here in product((False, True), repeat=len(pods))
        )
        short = shortfall([(fits(size, only), number) for size, number in sizes.items()])
        outcomes.add((can_fit, short and short.certain))
    assert {(True, None), (False, True), (False, False)} <= outcomes
    assert not {(True, True), (False, None)} & outcomes
