from collections.abc import Iterator

from capacity.scheduling import DEVICE_PLUGIN_LABEL, DRA_LABEL
from policies.findings import Example, Finding, rule
from policies.model.dra.plan import DraContext
from policies.model.dra.usage import DaemonsByPool, DraUsage, clashing_without_pools

HARM = "Neither knows which GPUs the other has handed out."
SEPARATE = "give the driver and the plugin node selectors that exclude each other"
CONFINE = f'set kubeletPlugin.nodeSelector: {{{DRA_LABEL}: "true"}} in the driver\'s Helm values'

EXAMPLE = Example(
    refused="""
        pools: {ci-training-l40s: {gpuAccess: dra, minSize: 1, labels: {nvidia.com/gpu.deploy.device-plugin: 'true'}}}
    """,
    accepted="""
        pools: {ci-training-l40s: {gpuAccess: dra, minSize: 1}}
        guardrails: {budget: {idleMonthly: 1200}}
    """,
)


@rule("dra-plugin-conflict", scope="both", example=EXAMPLE)
def dra_plugin_conflict(context: DraContext) -> Iterator[Finding]:
    """The device plugin and the DRA driver must not run on the same node.

    Neither knows what the other has handed out, so the scheduler gives one GPU to two pods. It
    blocks when the stack shows both, and warns when one of them is installed from elsewhere and may
    have been turned off there.
    """
    usage = DraUsage(context)
    drivers, plugins = (
        DaemonsByPool(context.plan, role, usage.index) for role in ("driver", "plugin")
    )
    for pool in context.plan.pools:
        use = usage.uses.get(pool)
        uses_dra = use is not None and use.certainty == "sure"
        if pool.gpus is False or not (uses_dra or (pool.gpus and pool in drivers.perhaps)):
            continue
        plugin_label = pool.labels.get(DEVICE_PLUGIN_LABEL)
        labels = f"pools.{pool.name}.labels" if pool.path[:1] == ("pools",) else "its node labels"
        keep_away = f'set {DEVICE_PLUGIN_LABEL}: "false" in {labels}'
        if plugin := plugins.perhaps.get(pool):
            certain = pool in plugins.surely and (uses_dra or pool in drivers.surely)
            other = f"the device plugin of {plugin.name}"
            heeds_label = any(need.key == DEVICE_PLUGIN_LABEL for need in plugin.pod.selector)
            fixes = [keep_away, SEPARATE] if heeds_label else [SEPARATE]
        elif (
            pool.autoscaler == "scaleway"
            and not context.plan.cloud_plugin_off
            and plugin_label != ("false",)
        ):
            certain = uses_dra and (plugin_label == ("true",) or pool in drivers.surely)
            other = "the device plugin that Kapsule installs"
            fixes = [keep_away] if uses_dra else [CONFINE, keep_away]
        else:
            continue
        if context.whole or certain:
            driver, would = drivers.perhaps.get(pool), "would" if certain else "may"
            dra = f"the DRA driver of {driver.name}" if driver else "a DRA driver"
            detail = [
                f"Its nodes {would} run both {dra} and {other}.",
                f"The pool uses DRA: {use.reason}." if use and not driver else "",
                HARM,
            ]
            summary = f"Pool {pool.name} {would} give one GPU to two pods."
            yield pool.finding("block" if certain else "warn", summary, detail, fixes)
    for level, driver, plugin in clashing_without_pools(context.plan):
        summary = f"Two pods {'would' if level == 'block' else 'may'} get the same GPU."
        both = f"The DRA driver of {driver.name} and the device plugin of {plugin.name}"
        yield driver.finding(level, summary, [f"{both} can run on one node.", HARM], [SEPARATE])
