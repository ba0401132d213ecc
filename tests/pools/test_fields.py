"""The table of fields, against the spec that it describes and the provider's SDK."""

from inspect import signature
from typing import get_args

import pytest
from pulumiverse_scaleway import kubernetes, network
from pydantic.alias_generators import to_snake

from capacity.live import LiveAccount
from policies.model.differences import from_api, pool_differences
from policies.model.fields import CLUSTER_FIELDS, GATEWAY_FIELDS, NETWORK_FIELDS, POOL_FIELDS, Effect
from policies.settings.validation import Settings
from pools.spec import ClusterSpec, PoolSpec, StackSpec
from tests.stacks import COMPILE, bring_up, production


def keys_of(model, prefix=""):
    for field in model.model_fields.values():
        kinds = (field.annotation, *get_args(field.annotation))
        if section := next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Settings)), None):
            yield from keys_of(section, f"{prefix}{field.alias}.")
        else:
            yield prefix + field.alias


@pytest.mark.parametrize(
    ("model", "fields"), [(ClusterSpec, CLUSTER_FIELDS + NETWORK_FIELDS + GATEWAY_FIELDS), (PoolSpec, POOL_FIELDS)]
)
def test_every_key_has_one_row(model, fields):
    assert sorted(field.key for field in fields) == sorted(keys_of(model)), "Add a row to policies/model/fields.py."


@pytest.mark.parametrize(
    ("inputs", "fields"),
    [
        (kubernetes.ClusterArgs, CLUSTER_FIELDS),
        (kubernetes.PoolArgs, POOL_FIELDS),
        (network.PrivateNetworkArgs, NETWORK_FIELDS),
        (network.PublicGatewayArgs, GATEWAY_FIELDS),
    ],
)
def test_every_row_names_an_input_of_the_provider(inputs, fields):
    named = {to_snake((field.input or field.key).partition(".")[0]) for field in fields if field.input is not None}
    assert {name.replace("_4_", "4_") for name in named} <= signature(inputs).parameters.keys()


def test_the_api_gives_every_input_that_can_do_harm(api, cloud):
    bring_up(cloud, production(cluster={"gateway": {}}))
    account = LiveAccount()
    (cluster,) = account.clusters("fr-par")
    for fields, record in [
        (CLUSTER_FIELDS, cluster),
        (NETWORK_FIELDS, account.network(cluster)),
        (GATEWAY_FIELDS, account.gateways(cluster)[0]),
        (POOL_FIELDS, account.pools(cluster)[0]),
    ]:
        harmful = {field.key for field in fields if field.input is not None and field.effect is not Effect.IN_PLACE}
        assert harmful <= from_api(fields, record).keys()


def test_tags_that_scaleway_has_converted_are_no_difference(api, cloud):
    tags = ["team=ci", "noprefix=tier=1", "taint=spot=true:NoExecute"]
    bring_up(cloud, production(pools={COMPILE: {"tags": tags}}))
    cloud.convert_tags()
    account = LiveAccount()
    live = next(pool for pool in account.pools(*account.clusters("fr-par")) if pool.name == COMPILE)

    def differing(**edit):
        stack = StackSpec.from_sections(production(pools={COMPILE: edit}))
        differences = pool_differences(COMPILE, stack.pools[COMPILE], stack.cluster, live)
        return {each.key: each.effect for each in differences}

    assert "tier" in live.labels
    assert differing(tags=tags) == {}
    native = {"labels": live.labels, "taints": list(map(str, live.taints))}
    assert differing(**native) == {}
    assert differing(tags=tags, labels={"a": "b"}) == {"labels": Effect.IN_PLACE}
    assert differing(tags=[*tags, "taint=new=true:NoExecute"])["tags"] is Effect.DRAINS
