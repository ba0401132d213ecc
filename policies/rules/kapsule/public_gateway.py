from collections.abc import Iterator

from policies.findings import Example, Finding, rule
from policies.model.context import Context
from policies.model.plan import PoolPlan, not_known

DECLARE_RAW = "declare a GatewayNetwork on the network, with enableMasquerade and pushDefaultRoute"

EXAMPLE = Example(
    refused="pools: {ci-compile-cpu: {publicIpDisabled: true}}",
    accepted="pools: {ci-compile-cpu: {publicIpDisabled: true}}\ncluster: {gateway: {}}",
)


@rule("public-gateway", scope="stack", example=EXAMPLE)
def public_gateway(context: Context) -> Iterator[Finding]:
    """A pool without public IPs needs a Public Gateway that gives its network a default route.

    Without one, its nodes cannot reach the control plane, and never join.
    """
    return context.each_pool(_check)


def _check(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    cluster, owned = pool.cluster, context.plan.owned
    if not pool.private or cluster.gateway == "routes":
        return
    if cluster.gateway == "unknown" or not (cluster.declared or cluster.id):
        what, where = f"the gateway for pool {pool.name}", {"path": pool.path, "urn": pool.urn}
        yield not_known(what, ["network or route"], pool=pool.name, **where)
        return
    live = context.live_cluster(cluster)
    network = cluster.network_id or (live and live.private_network_id)
    gateways = context.account.gateways_on(cluster.region, network) if network else []
    routers = [gateway for gateway in gateways if gateway.routes_traffic]
    staying = [gateway for gateway in routers if gateway.attachment.id not in (owned or ())]
    declare = DECLARE_RAW if cluster.is_raw else cluster.set(gateway={})
    if staying and cluster.gateway is None:
        # On a network that it only uses, a stack is expected to use the gateway too. In a program,
        # our components have the state to tell by.
        is_unclear = cluster.is_raw or (cluster.in_file and not cluster.setting("network.id"))
        if owned is None and cluster.declared and live and is_unclear:
            yield pool.finding(
                "warn",
                f"Pool {pool.name} loses the control plane if this edit removes its gateway.",
                "publicIpDisabled",
                detail=f"It has no public IP and relies on the gateway {staying[0].name}, "
                "which the stack does not declare.",
                fixes=[
                    f"if the stack had that gateway, {declare}",
                    context.waive("public-gateway", pool, "the gateway is managed elsewhere"),
                ],
            )
        return
    is_kept = context.is_kept(pool)
    yield pool.finding(
        "block",
        f"The nodes of pool {pool.name} could not reach the control plane.",
        "publicIpDisabled",
        detail="They have no public IP, and their network has no Public Gateway with a default route.",
        fixes=[declare, "" if is_kept else pool.set(publicIpDisabled=False)],
        pre_existing=not routers and is_kept,
    )
