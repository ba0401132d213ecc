"""What we call refused, against what the real kube-apiserver refuses in a dry run.

KAPSULE_POOLS_PAIRS=10000 tries more pods, and KAPSULE_POOLS_SEED other ones.
"""

import json
import os
from collections import Counter
from random import Random

import pytest

from capacity.manifests.admission import WHITELIST
from capacity.pods import REQUIRED
from poolctl.sandbox import control_plane
from tests.capacity.manifests.reading import pods, thing
from tests.e2e.kube import DRY_RUN, Kube, until

PODS = int(os.environ.get("KAPSULE_POOLS_PAIRS", "600"))
SEED = int(os.environ.get("KAPSULE_POOLS_SEED", "1"))
PLUGIN = "PodTolerationRestriction"
GPU = "nvidia.com/gpu"

RANGES = {
    "bounded": [{"type": "Container", "min": {"cpu": "200m"}, "max": {"cpu": 2, "memory": "2Gi"}}],
    "defaulted": [{"type": "Container", "default": {"cpu": 1, GPU: 1}, "defaultRequest": {"memory": "1Gi"}}],
    "ratio": [{"type": "Container", "maxLimitRequestRatio": {"cpu": 2}}],
    "whole": [{"type": "Pod", "max": {"cpu": 3}, "min": {"cpu": 1}}],
}
BUILT_IN = [{"key": f"node.kubernetes.io/{key}", "operator": "Exists"} for key in ("not-ready", "unreachable")]
WHITELISTS = {
    "listed": [*BUILT_IN, {"operator": "Exists", "effect": "NoSchedule"}],
    "narrow": [
        *BUILT_IN,
        {"key": "a", "value": "x"},
        {"key": GPU, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60},
    ],
}
SURROUNDINGS = [
    *(thing("v1/Namespace", name=name) for name in RANGES),
    *(thing("v1/LimitRange", {"limits": limits}, namespace=name) for name, limits in RANGES.items()),
    *(
        thing("v1/Namespace", name=name, metadata={"annotations": {WHITELIST: json.dumps(allowed)}})
        for name, allowed in WHITELISTS.items()
    ),
]


class Generator(Random):
    """Most values are sound, so that a pod seldom has more than one fault."""

    def pick(self, sound, odd):
        return self.choice(odd if self.random() < 0.04 else sound)

    def some(self, chance=0.5, **makers):
        return {key: make() for key, make in makers.items() if self.random() < chance}

    def shaped(self, value):
        return self.pick([value], ["text", [value] if isinstance(value, dict) else value[0], None])

    def key(self):
        return self.pick(["a", GPU], ["", "a b", "A.com/b", "a/b/c", "x" * 64, "A_b", "a/"])

    def value(self):
        return self.pick(["x", "1", ""], [True, 1, 1.5, "a b", "a/b", "-a", "x" * 64, ["x"], None])

    def resources(self, names=("cpu", "memory", GPU)):
        found = {"requests": {}, "limits": {}}
        for name in (name for name in names if self.random() < 0.5):
            sound = {"cpu": ["100m", 0.5, 1, "2", 3], "memory": ["512Mi", "1G", "2Gi", "3e9"], GPU: [1, "2000m"]}[name]
            # No null: the server reads it as 0, and some clients drop it before that.
            odd = ["4GB", "1 Gi", "1gi", "1K", -1, True, "", "500m", 0, 1.5, [1], "+1", "1."]
            low, high = sorted(self.choices(range(len(sound)), k=2))
            low, high = self.pick([(high if name == GPU else low, high)], [(high, low), (low, high)])
            bounds = self.pick(
                [["limits"], ["requests", "limits"], ["limits" if name == GPU else "requests"]], [["requests"]]
            )
            written = self.pick([name], ["gpu", "CPU", "example.com/a", "ephemeral-storage", "a b/c"])
            for bound in bounds:
                found[bound][written] = self.pick([sound[low if bound == "requests" else high]], odd)
        return self.shaped(found | self.some(0.02, claims=lambda: [{"name": "gpu"}]))

    def toleration(self):
        sound = [{"operator": "Exists"}, {"value": self.value()}, {"operator": "Equal", "value": self.value()}]
        how = self.pick(sound, [{"operator": "exists"}, {"operator": "Exists", "value": "x"}, {"operator": "In"}])
        effects = [{}, {"effect": "NoSchedule"}, {"effect": "NoExecute", "tolerationSeconds": self.choice([9, 99])}]
        odd = [{"effect": "noSchedule"}, {"tolerationSeconds": 9}, {"effect": "NoExecute", "tolerationSeconds": "9"}]
        return {"key": self.key()} | how | self.pick(effects, odd)

    def expressions(self):
        sound = [{"operator": "In", "values": [self.value()]}, {"operator": "Exists"}]
        odd = [{"operator": "In"}, {"operator": "Exists", "values": ["x"]}, {"operator": "Equal", "values": ["x"]}, {}]
        odd += [{"operator": "Gt", "values": values} for values in (["1"], ["1", "2"])]
        return {"matchExpressions": self.shaped([{"key": self.key()} | self.pick(sound, odd)])}

    def affinity(self):
        def nodes():
            return {REQUIRED: self.shaped({"nodeSelectorTerms": self.pick([[self.expressions()]], [[]])})}

        def others():
            return {REQUIRED: self.shaped([{"topologyKey": self.key(), "labelSelector": self.expressions()}])}

        return self.some(nodeAffinity=nodes, podAntiAffinity=others)

    def spread(self):
        when = self.pick(["DoNotSchedule", "ScheduleAnyway"], ["Never", None])
        return [{"maxSkew": self.pick([1], [0, -1, "1", None]), "topologyKey": self.key(), "whenUnsatisfiable": when}]

    def pod(self):
        def containers(prefix):
            return [
                {"name": f"{prefix}{n}", "image": "x", "resources": self.resources()}
                for n in range(self.choice([1, 1, 2]))
            ]

        spec = {"containers": containers("main")} | self.some(
            0.3,
            initContainers=lambda: containers("init"),
            nodeSelector=lambda: self.shaped({self.key(): self.value()}),
            tolerations=lambda: self.shaped([self.toleration()]),
            affinity=self.affinity,
            topologySpreadConstraints=self.spread,
        )
        return thing("v1/Pod", spec, namespace=self.choice(["default"] * 4 + [*RANGES, *WHITELISTS]))


@pytest.fixture(scope="module")
def kube(open_sandbox):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(control_plane, "API_SERVER", f"{control_plane.API_SERVER} --enable-admission-plugins={PLUGIN}")
        with open_sandbox(control_plane=True) as box:
            kube = Kube(box)
            for manifest in SURROUNDINGS:
                kube.create(manifest).raise_for_status()
            # Admission learns of a LimitRange a moment after it is written.
            bare = thing("v1/Pod", {"containers": [{"name": "a", "image": "x"}]}, namespace="whole")
            until(lambda: kube.create(bare, DRY_RUN).status_code == 403)
            yield kube


def test_we_refuse_what_the_api_server_refuses(kube):
    random, tally, disagreements = Generator(SEED), Counter(), []
    for _ in range(PODS):
        pod = random.pod()
        reply = kube.create(pod, DRY_RUN)
        [declared] = pods(pod, *SURROUNDINGS, plugins=[PLUGIN])
        ours = [str(each) for each in declared.reasons if each.kind == "spec" and each.certain]
        tally[reply.status_code] += 1
        if bool(ours) == reply.is_success:
            disagreements.append(f"{ours or reply.json()['message']}: {pod['metadata']['namespace']} {pod['spec']}")
    print(f"{PODS} pods, {len(disagreements)} disagreements: {dict(tally)}")
    assert not disagreements, "\n".join(disagreements[:30])
    # Taken, of the wrong type, forbidden by a LimitRange, and invalid.
    assert all(tally[status] > PODS / 50 for status in (201, 400, 403, 422)), tally
