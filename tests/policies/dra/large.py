"""A stack of any size, in which no two pools or workloads are alike."""

from tests.policies.dra import families
from tests.policies.dra.stacks import claim, deployment, driver, manifest, pod, pod_spec, pool, template
from tests.policies.packs import UNKNOWN


def large_stack(size):
    """Its resources, and its `workloads` section."""
    resources, workloads = [], {}
    for number in range(size // 10):
        team = {"team": f"t{number}"}
        taint = {"key": "team", "value": f"t{number}", "effect": "NoSchedule"}
        launch, own = families.launch_template(f"nodes-{number}"), template(f"gpu-{number}")
        elsewhere = {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": [f"t{number}"]}]}
        affinity = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [elsewhere]}}
        }
        daemons = {"template": {"spec": pod_spec(shared=f"node-{number}", nodeSelector=team, tolerations=[taint])}}
        resources += [
            pool(f"kapsule-{number}", labels=team, taints=[taint]),
            launch,
            families.scaling_group(f"asg-{number}", 1, {"launchTemplate": [launch]}, launchTemplate={"id": UNKNOWN}),
            own,
            claim(f"shared-{number}"),
            pod(
                f"pinned-{number}",
                UNKNOWN,
                {"spec": [own]},
                nodeSelector={"k8s.scaleway.com/pool-name": f"kapsule-{number}"},
                tolerations=[taint],
            ),
            pod(f"roaming-{number}", own.name, affinity=affinity, tolerations=[{"operator": "Exists"}]),
            deployment(f"serve-{number}", 10, f"shared-{number}"),
            manifest("apps/v1:DaemonSet", f"agent-{number}", daemons),
            driver(team) if number == 0 else deployment(f"web-{number}", shared=None),
        ]
        workloads[f"job-{number}"] = {"pool": f"kapsule-{number}", "sharedClaim": f"shared-{number}"}
    return resources, workloads
