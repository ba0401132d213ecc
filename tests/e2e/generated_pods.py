"""Random pools, and pods that come close to fitting them."""

from dataclasses import replace
from decimal import Decimal

from capacity.candidates import CandidatePool
from capacity.nodes import NOTHING, Reserve, node_template
from capacity.pods import HOSTNAME, REQUIRED
from capacity.pools import NodePool
from capacity.quantities import GIB
from capacity.scaleway.records import InstanceType, Taint
from capacity.scheduling import DEVICE_PLUGIN_LABEL, DRA_LABEL, GPU, POOL_LABEL

LABELS = {"team": ["ml", "ci", ""], "tier": ["1", "20", "007", "x"], "example.com/disk": ["ssd", "true"]}
WELL_KNOWN = {
    POOL_LABEL: ["a", "b"],
    "kubernetes.io/arch": ["amd64", "arm64"],
    "topology.kubernetes.io/zone": ["fr-par-1", "fr-par-2"],
    "node.kubernetes.io/instance-type": ["SMALL", "BIG"],
}
TAINT_KEYS = [GPU, "kapsule-pools/burst", "dedicated"]
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
EXTRAS = {"hugepages-2Mi": Decimal(GIB), "example.com/dongle": Decimal(3)}


def _object(version, kind, name, namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def _claim_template(namespace, gpus):
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": gpus}}
    spec = {"spec": {"devices": {"requests": [request]}}}
    return _object("resource.k8s.io/v1", "ResourceClaimTemplate", f"gpus-{gpus}", namespace, spec=spec)


# What the API server's own admission adds to the pods, and what their claims name.
SURROUNDINGS = [
    _object("v1", "Namespace", "limited"),
    _object(
        "v1",
        "LimitRange",
        "defaults",
        "limited",
        spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "1500m", "memory": "3Gi"}}]},
    ),
    _object(
        "node.k8s.io/v1",
        "RuntimeClass",
        "heavy",
        handler="heavy",
        overhead={"podFixed": {"cpu": "750m", "memory": "1Gi"}},
        scheduling={
            "nodeSelector": {"kubernetes.io/arch": "amd64"},
            "tolerations": [{"key": GPU, "operator": "Exists"}],
        },
    ),
    _object("resource.k8s.io/v1", "DeviceClass", "gpu.nvidia.com", spec={}),
    *(_claim_template(namespace, gpus) for namespace in ("default", "limited") for gpus in (1, 2)),
]


def a_node(random):
    gpus = random.choice([0, 0, 1, 2])
    type = InstanceType(
        name=random.choice(["SMALL", "BIG"]),
        cpus=random.choice([4, 8, 32]),
        memory=random.choice([8, 48, 64]) * GIB,
        hourly_price=1,
        gpus=gpus,
        arch=random.choice(["x86_64", "x86_64", "x86_64", "arm64"]),
    )
    uses_dra = gpus > 0 and random.random() < 0.5
    labels = {key: random.choice(values) for key, values in LABELS.items() if random.random() < 0.6}
    taints = [
        Taint(key=key, value=random.choice(["true", "present", ""]), effect=random.choice(EFFECTS))
        for key in TAINT_KEYS
        if random.random() < 0.2
    ]
    pool = NodePool(
        name=random.choice(["a", "b"]),
        type=type.name,
        zone=random.choice(["fr-par-1", "fr-par-2"]),
        min_nodes=1,  # The scheduler sees a node that is up.
        max_nodes=1,
        labels=labels | ({DRA_LABEL: "true", DEVICE_PLUGIN_LABEL: "false"} if uses_dra else {}),
        taints=taints,
        root_volume_gb=random.choice([20, 100]),
        version="1.34",
        dra=uses_dra,
    )
    node = node_template(pool, type, Reserve())
    extras = {resource: amount for resource, amount in EXTRAS.items() if random.random() < 0.7}
    # Whether a device plugin runs is known here, and so is what the node keeps: nothing is assumed.
    capacity, allocatable = node.capacity | extras, node.allocatable | extras
    return replace(node, capacity=capacity, allocatable=allocatable, assumed={}, maybe_boot_resources=NOTHING)


def a_pod_spec(random, node):
    def sometimes(chance, make):
        return make() if random.random() < chance else None

    def several(make, *counts):
        return [make() for _ in range(random.choice(counts))]

    names = iter(range(100))

    def container():
        ports = [_port(random)] if random.random() < 0.3 else []
        return {"name": f"c{next(names)}", "image": "none", "resources": _resources(random, node), "ports": ports}

    def init_container():
        return container() | random.choice([{}, {"restartPolicy": "Always"}])

    def term():
        return {"matchExpressions": several(lambda: _requirement(random, node), 0, 1, 1, 1, 2)}

    def affinity():
        required = {"nodeSelectorTerms": several(term, 1, 1, 2, 3)}
        return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}

    def claim():
        return {"name": f"c{next(names)}", "resourceClaimTemplateName": f"gpus-{random.choice([1, 1, 2])}"}

    def whole_pod():
        resource = random.choice(["cpu", "memory"])
        return {random.choice(["requests", "limits"]): {resource: _amount(random, node, resource, [0.9, 1, 1, 1.1])}}

    spec = {
        "containers": several(container, 1, 1, 2),
        "initContainers": several(init_container, 0, 0, 1, 2, 3),
        "nodeSelector": dict(several(lambda: _label(random, node), 0, 0, 1)),
        "affinity": sometimes(0.35, affinity),
        "tolerations": several(lambda: _toleration(random, node), 0, 1, 2, 3),
        "topologySpreadConstraints": sometimes(0.2, lambda: [_spread(random, _label(random, node)[0])]),
        "hostNetwork": sometimes(0.1, lambda: True),
        "runtimeClassName": sometimes(0.15, lambda: "heavy"),
        "resources": sometimes(0.15, whole_pod),
        "resourceClaims": sometimes(0.5 if node.dra_gpus else 0.02, lambda: several(claim, 1, 1, 2)),
    }
    return {key: value for key, value in spec.items() if value}


def a_daemon_spec(random, node):
    """A small one, which more often than not lands on the node."""
    requests = {resource: _amount(random, node, resource, [0, 0.1, 0.25, 0.5]) for resource in ("cpu", "memory")}
    container = {"name": "main", "image": "none", "resources": {"requests": requests}, "ports": [_port(random)]}
    return {
        "containers": [container],
        "nodeSelector": dict([_label(random, node)] if random.random() < 0.4 else []),
        "tolerations": [{"operator": "Exists"}] if random.random() < 0.7 else [],
    }


def some_pools(random):
    """Small pools that are up, each with its node. Some have no rack, and some take no pod."""
    for number in range(random.choice([1, 2, 3])):
        size, type = (
            random.choice([1, 1, 2]),
            InstanceType(name="T", cpus=random.randint(1, 4), memory=8 * GIB, hourly_price=1),
        )
        labels = {"rack": random.choice("ab")} if random.random() < 0.8 else {}
        pool = NodePool(
            name=f"p{number}",
            type=type.name,
            zone=random.choice(["fr-par-1", "fr-par-2"]),
            min_nodes=size,
            max_nodes=size,
            labels=labels | {"team": random.choice(["ml", "ml", "ml", "ci"])},
            taints=[Taint(key="dedicated", value="true", effect="NoSchedule")] if random.random() < 0.2 else [],
            root_volume_gb=20,
        )
        yield CandidatePool(pool, node_template(pool, type, Reserve(cpu=0)))


def a_replica_spec(random, labels):
    """With one thing that keeps it from the other pods that have those labels."""
    key, selector = random.choice([HOSTNAME, "topology.kubernetes.io/zone", "rack"]), {"matchLabels": labels}
    container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": random.choice([1, 1, 2])}}}
    spread = {"topologySpreadConstraints": [_spread(random, key, True) | {"labelSelector": selector}]}
    apart = {"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": key, "labelSelector": selector}]}}}
    port = {"containers": [container | {"ports": [{"containerPort": 80, "hostPort": 80}]}]}
    spec = {"containers": [container], "nodeSelector": random.choice([{}, {"team": "ml"}])}
    return spec | random.choice([spread, spread, spread, apart, apart, port])


def _port(random):
    port = {"containerPort": random.choice([80, 80, 443]), "protocol": random.choice(["TCP", "TCP", "UDP"])}
    address = random.choice([{}, {}, {"hostIP": "0.0.0.0"}, {"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}])
    return port | (address | {"hostPort": port["containerPort"]} if random.random() < 0.8 else {})


def _spread(random, key, is_required=False):
    constraint = {"topologyKey": key, "maxSkew": random.choice([1, 1, 2]), "whenUnsatisfiable": "DoNotSchedule"}
    options = [{}, {}, {"minDomains": random.choice([2, 3])}, {"nodeTaintsPolicy": "Honor"}]
    return constraint | random.choice(options if is_required else [*options, {"whenUnsatisfiable": "ScheduleAnyway"}])


def _label(random, node):
    key, values = random.choice([*LABELS.items(), *WELL_KNOWN.items()])
    return key, node.labels[key] if key in node.labels and random.random() < 0.7 else random.choice(values)


def _requirement(random, node):
    key, value = _label(random, node)
    operator = random.choice(["In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    if operator in ("Gt", "Lt"):
        return {"key": "tier", "operator": operator, "values": [random.choice(["0", "1", "7", "20", "21"])]}
    values = [value, *random.choice([[], ["other"]])] if operator in ("In", "NotIn") else []
    return {"key": key, "operator": operator, "values": values}


def _toleration(random, node):
    taint = random.choice([*node.taints, Taint(key="dedicated", value="true", effect="NoSchedule")])
    effect = random.choice([{}, {"effect": taint.effect}, {"effect": random.choice(EFFECTS)}])
    return effect | random.choice(
        [
            {"operator": "Exists"},
            {"key": taint.key, "operator": "Exists"},
            {"key": taint.key, "value": taint.value},
            {"key": taint.key, "operator": "Equal", "value": "true"},
            {"key": taint.key},
        ]
    )


def _resources(random, node):
    requests, limits = {}, {}
    for resource, chance in (("cpu", 0.5), ("memory", 0.5), ("ephemeral-storage", 0.15)):
        if random.random() < chance:
            amount = _amount(random, node, resource, [0, 0.1, 0.1, 0.25, 0.25, 0.5, 0.5, 1])
            random.choice([requests, requests, limits])[resource] = amount
            if resource in requests and random.random() < 0.2:
                limits[resource] = "1T"
    for resource, amounts in ((GPU, [0, 1, "2"]), ("example.com/dongle", [1, 2]), ("hugepages-2Mi", ["512Mi", "1Gi"])):
        if random.random() < (0.15 if resource in node.allocatable else 0.02):
            limits[resource] = random.choice(amounts)
    return {"requests": requests, "limits": limits}


def _amount(random, node, resource, shares):
    """A share of the node, or one step more, in one of the ways to write it."""
    amount = float(node.allocatable[resource]) * random.choice(shares)
    step = random.choice([0, 0, 0, 1])
    if resource == "cpu":
        millis = int(amount * 1000) + step
        return random.choice([f"{millis}m", millis / 1000, f"{millis / 1000}"])
    whole = int(amount) + step
    return random.choice([whole, str(whole), f"{whole // 1024}Ki", f"{amount / GIB:.1f}Gi", f"{whole // 10**6}e6"])
