"""The index asks about one pool for many, and must give each the answer that it would get alone."""

from hypothesis import given
from hypothesis import strategies as st

from capacity.pods import Pod, Requirement, Toleration
from capacity.scaleway.records import Taint
from policies.model.dra.plan import DraPool, PoolBounds
from policies.model.dra.pool_index import PoolIndex

keys = st.sampled_from(["a", "b", "kubernetes.io/os"])
values, effects = st.sampled_from("123"), st.sampled_from(["NoSchedule", "NoExecute"])
pools = st.builds(
    DraPool,
    name=st.just("gpu"),
    autoscaler=st.just("other"),
    size=st.just(PoolBounds(0, 0, 1, "minSize")),
    gpus=st.just(True),
    labels=st.dictionaries(keys, st.none() | st.lists(values, min_size=1, unique=True).map(tuple)),
    labels_complete=st.booleans(),
    taints=st.lists(st.builds(Taint, key=keys, value=values, effect=effects), max_size=2).map(tuple),
)
operators = st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
wanted = st.none() | st.lists(values, min_size=1).map(tuple)
terms = st.lists(st.builds(Requirement, keys, operators, wanted), max_size=2).map(tuple)
tolerations = st.builds(Toleration, keys, st.none() | values, st.none() | effects) | st.just(Toleration())
pods = st.builds(
    Pod,
    selector=terms,
    affinity=st.lists(terms, min_size=1, max_size=2).map(tuple),
    tolerations=st.lists(tolerations, max_size=3).map(tuple),
)


@given(st.lists(pools, max_size=8), pods)
def test_reach(pools, pod):
    index = PoolIndex(pools)
    alone = {pool: PoolIndex([pool]).reach(pod, None) for pool in pools}
    surely, perhaps = index.reach(pod, None)
    assert list(index.members(surely)) == [pool for pool in pools if alone[pool].surely]
    assert list(index.members(perhaps)) == [pool for pool in pools if alone[pool].perhaps]
