from pools.state.ownership import CLUSTER, HELM_RELEASE, NETWORK, POOL, Address, State

OURS = "kapsule-pools:index:"


def state_of(resources):
    return State.of({f"urn:pulumi:production::project::{path}": outputs for path, outputs in resources.items()})


def cluster(name, id, under=""):
    return {
        f"{under}{OURS}Cluster::{name}": {},
        f"{under}{OURS}Cluster${CLUSTER}::{name}": {"id": f"fr-par/{id}"},
        f"{under}{OURS}Cluster${OURS}Network::{name}-network": {},
        f"{under}{OURS}Cluster${OURS}Network${NETWORK}::{name}-network": {"id": f"fr-par/{id}-network"},
    }


def test_only_what_our_components_declared_is_ours():
    state = state_of(
        {
            "pulumi:pulumi:Stack::project-production": {},
            **cluster("cluster", "ci"),
            f"{NETWORK}::cluster-network": {"id": "fr-par/top-level"},
            f"{OURS}Cluster${NETWORK}::cluster-network": {"id": "fr-par/put-under-our-cluster"},
            f"my:own:Thing${OURS}Pool::a::b": {},
            f"my:own:Thing${OURS}Pool${POOL}::a::b": {"id": "fr-par/pool"},
            f"my:own:Thing${OURS}Pool${POOL}::put-under-our-pool": {"id": "fr-par/raw"},
            f"{POOL}::raw": {},
        }
    )
    assert {each.id for each in state.resources} == {"ci", "ci-network", "pool"}
    assert [each.component for each in state.all(POOL)] == [Address("my:own:Thing", "a::b")]


def test_clusters_are_told_apart_by_name_and_by_parent():
    state = state_of(cluster("cluster", "a") | cluster("ml", "b") | cluster("cluster", "c", under="my:own:Thing$"))
    addresses = [Address("", "cluster"), Address("", "ml"), Address("my:own:Thing", "cluster")]
    assert [state.owned(each, {}).ids for each in addresses] == [{id, f"{id}-network"} for id in "abc"]


def test_declared_bounds_and_driver_roots_are_read_where_the_state_has_them():
    state = state_of(
        {
            f"{OURS}Pool::new": {"minNodes": 1.0, "maxNodes": 4.0},
            f"{OURS}Pool${POOL}::new": {"id": "fr-par/new"},
            f"{OURS}Pool::old": {},
            f"{OURS}Pool${POOL}::old": {"id": "fr-par/old"},
            f"{OURS}InCluster${HELM_RELEASE}::plain": {"values": {"nvidiaDriverRoot": "/"}},
            f"{OURS}InCluster${HELM_RELEASE}::secret": {},
            f"{HELM_RELEASE}::foreign": {"values": {"nvidiaDriverRoot": "/"}},
        }
    )
    owned = state.owned(None, {pool.name: pool for pool in state.all(POOL)})
    assert (owned.declared_bounds, owned.driver_roots) == ({"new": (1, 4)}, {"plain": "/", "secret": None})
