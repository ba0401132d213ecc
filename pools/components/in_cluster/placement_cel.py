"""`why_not` in CEL: variables that read a pod, and then narrow the pools down one step at a time.

Where CEL cannot follow the scheduler exactly, the pod gets the benefit of the doubt.
"""

from capacity.nodes import LABELS_AFTER_BOOT
from capacity.scheduling import GPU, GROUP_PREFIX, POOL_LABEL, QUEUE_LABEL
from pools.components.in_cluster.cel import literal
from pools.components.in_cluster.pool_table import RESOURCES, PoolTable


def pod_spec(object: str) -> str:
    spec = f"dyn({object}).spec"
    return f"""(request.kind.kind == 'Pod' ? {spec}
        : request.kind.kind == 'CronJob' ? {spec}.jobTemplate.spec.template.spec : {spec}.template.spec)"""


def tolerated(taint: str) -> str:
    """Gt and Lt, which Kubernetes has behind a feature gate, tolerate any value."""
    return f"""variables.tolerations.exists(it,
        it.?key.orValue('') in ['', string({taint}.key)] && it.?effect.orValue('') in ['', string({taint}.effect)]
        && (!(it.?operator.orValue('') in ['', 'Equal']) || it.?value.orValue('') == {taint}.value))"""


def exceeds(amounts: str) -> str:
    """Of a request `asked`. The margin absorbs rounding, and is less than the smallest request."""
    return f"asked.amount > {amounts}[asked.name] + 0.0001"


def holds(amounts: str) -> str:
    return f"!variables.requests.exists(asked, {exceeds(amounts)})"


def variables(table: PoolTable, plugins_add_tolerations: bool) -> dict[str, str]:
    return {
        **table.variables,
        "pod": pod_spec("object"),
        **_labels(table),
        **_resources(),
        **_tolerations(plugins_add_tolerations),
        "selected": f"variables.pools.filter(pool, variables.terms.exists(term, term.all(need, {_MEETS})))",
        "withGpus": f"variables.selected.filter(pool, !variables.asksForGpus || pool.capacity[{literal(GPU)}] > 0.0)",
        "bigEnough": f"variables.withGpus.filter(pool, {holds('pool.capacity')})",
        "tolerated": f"variables.bigEnough.filter(pool, pool.taints.all(taint, {tolerated('taint')}))",
    }


# The steps that rest on an assumption, or on what can change without an `up`. They need the
# variable `claimsGpus`.
UNCERTAIN_STEPS = {
    "served": "variables.tolerated.filter(pool, !variables.claimsGpus || pool.servesClaims)",
    "roomy": f"variables.served.filter(pool, {holds('pool.allocatable')})",
    "wakeable": "variables.roomy.filter(pool, !pool.fromZero || size(variables.afterBoot) == 0)",
    "available": "variables.wakeable.filter(pool, pool.obstacle == '')",
}

_VALUE = f"""(need.key == {literal(POOL_LABEL)} ? optional.of(pool.name)
    : pool.labels[?need.key].or(pool.wellKnown[?need.key]))"""
_MEETS = f"""need.operator in ['In', 'NotIn']
    ? ({_VALUE}.orValue(' ') in need.values) == (need.operator == 'In')
    : {_VALUE}.hasValue() == (need.operator != 'DoesNotExist')"""


def _labels(table: PoolTable) -> dict[str, str]:
    # A label that no pool declares may have been put on a node by hand. Only a group's label is
    # sure not to be.
    is_known = "need.key in variables.keys"
    if not any(key.startswith(GROUP_PREFIX) for key in table.left_out):
        is_known += f" || need.key.startsWith({literal(GROUP_PREFIX)})"
    keys = {key for node in table.nodes for key in node.labels}
    declared = sorted(filter(LABELS_AFTER_BOOT.fullmatch, keys))
    after_boot = LABELS_AFTER_BOOT.pattern
    is_late = f"""need.key.matches({literal(f"^({after_boot})$")}) && !(need.key in {literal(declared)})
        && !(need.operator in ['NotIn', 'DoesNotExist'])"""
    return {
        "selector": """variables.pod.?nodeSelector.orValue({}).map(key,
            dyn({'key': dyn(key), 'operator': dyn('In'), 'values': dyn([variables.pod.nodeSelector[key]])}))""",
        "allTerms": """variables.pod.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution
            .?nodeSelectorTerms.orValue([{}]).map(term, variables.selector + term.?matchExpressions.orValue([]))""",
        "terms": f"variables.allTerms.map(term, term.filter(need, {is_known}))",
        "labelsAfterBoot": f"variables.allTerms.map(term, term.filter(need, {is_late}).map(need, need.key))",
    }


def _request(holder: str) -> str:
    """A limit stands in for a request that is left out."""
    return f"{holder}.?resources.?requests[?name].or({holder}.?resources.?limits[?name])"


def _number(optional_quantity: str) -> str:
    return f"quantity(string({optional_quantity}.orValue('0'))).asApproximateFloat()"


def _resources() -> dict[str, str]:
    """An init container counts without the sidecars that run beside it, so a request can come out too low."""
    of_container = _number(_request("container"))
    of_pod = f"""(variables.containers.exists(container, {_request("container")}.hasValue())
        ? {_number("variables.pod.?resources.?requests[?name]")} : {_number(_request("variables.pod"))})"""
    amount = f"""([variables.lasting.map(container, {of_container}).sum(), {of_pod}]
        + variables.initContainers.map(container, {of_container})).max()
        + {_number("variables.pod.?overhead[?name]")}"""
    return {
        "initContainers": "variables.pod.?initContainers.orValue([])",
        "containers": "variables.pod.containers + variables.initContainers",
        "lasting": """variables.pod.containers
            + variables.initContainers.filter(container, container.?restartPolicy.orValue('') == 'Always')""",
        "requests": f"""{literal(RESOURCES)}.map(name, {{'name': dyn(name), 'amount': dyn({amount})}})
            .filter(asked, asked.amount > 0.0)""",
        "asksForGpus": f"variables.requests.exists(asked, asked.name == {literal(GPU)})",
        "resourcesAfterBoot": f"""variables.containers.map(container, container.?resources.?limits.orValue({{}})
            .filter(name, !(name in {literal(RESOURCES)}) && string(container.resources.limits[name]) != '0'))""",
        "afterBoot": """(variables.resourcesAfterBoot + (variables.labelsAfterBoot.all(keys, size(keys) > 0)
            ? variables.labelsAfterBoot : [])).filter(names, size(names) > 0).map(names, string(names[0]))""",
    }


def _tolerations(plugins_add_tolerations: bool) -> dict[str, str]:
    """A Pod has its final tolerations here, unless a gate holds it for a queue.

    A template gets them later.
    """
    in_template = f"""{literal(plugins_add_tolerations)} || has(variables.pod.runtimeClassName)
        || dyn(object).spec.?suspend.orValue(false)
        || dyn(object).metadata.?labels[?{literal(QUEUE_LABEL)}].hasValue()"""
    return {
        "tolerations": "variables.pod.?tolerations.orValue([])",
        "mayGainTolerations": f"has(variables.pod.schedulingGates) || request.kind.kind != 'Pod' && ({in_template})",
    }
