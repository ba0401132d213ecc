import pytest
import yaml

from capacity.pods import Pod, Requirement, Toleration
from capacity.values import UNKNOWN

GI = 2**30


def pod(text):
    return Pod.from_spec(yaml.safe_load(text))


def cpu(amount, more=""):
    return f"{{resources: {{requests: {{cpu: {amount}}}}}, {more}}}"


SIDECAR = "restartPolicy: Always"


@pytest.mark.parametrize(
    ("spec", "requests"),
    [
        (f"containers: [{cpu(1)}, {cpu('500m')}]", {"cpu": 1.5}),
        ("containers: [{resources: {limits: {cpu: 2, memory: 1Gi}, requests: {cpu: 1}}}]", {"cpu": 1, "memory": GI}),
        ("containers: [{resources: {limits: {cpu: 2}, requests: {cpu: 0}}}]", {}),
        (f"{{initContainers: [{cpu(4)}, {cpu(3)}], containers: [{cpu(1)}]}}", {"cpu": 4}),
        (f"{{initContainers: [{cpu(2, SIDECAR)}], containers: [{cpu(6)}]}}", {"cpu": 8}),
        (f"{{initContainers: [{cpu(2, SIDECAR)}, {cpu(4)}], containers: [{cpu(1)}]}}", {"cpu": 6}),
        (f"{{initContainers: [{cpu(4)}, {cpu(2, SIDECAR)}], containers: [{cpu(1)}]}}", {"cpu": 4}),
        (f"{{overhead: {{cpu: 250m}}, containers: [{cpu(1)}]}}", {"cpu": 1.25}),
        (f"{{resources: {{requests: {{cpu: 3}}}}, containers: [{cpu(1)}]}}", {"cpu": 3}),
        (f"{{resources: {{limits: {{cpu: 3, memory: 1Gi}}}}, containers: [{cpu(1)}]}}", {"cpu": 1, "memory": GI}),
        (
            "containers: [{resources: {limits: {memory: '129e6', nvidia.com/gpu: 1.0}}}]",
            {"memory": 129e6, "nvidia.com/gpu": 1},
        ),
    ],
)
def test_requests_add_up_as_the_scheduler_adds_them(spec, requests):
    assert dict(pod(spec).requests) == requests


def test_selectors_and_tolerations():
    read = pod(
        """
        nodeSelector: {a: b, n: 1.0}
        tolerations: [{operator: Exists}, {key: k, effect: NoSchedule}, {key: k, operator: Exists, value: ''}]
        """
    )
    assert read.selector == (Requirement("a", "In", ("b",)), Requirement("n", "In", ("1",)))
    assert read.tolerations == (Toleration(), Toleration("k", "", "NoSchedule"), Toleration("k"))


@pytest.mark.parametrize(
    ("spec", "unknown"),
    [
        (UNKNOWN, {"spec", "tolerations"}),
        ({"nodeSelector": UNKNOWN}, {"node selector"}),
        ({"affinity": {"nodeAffinity": "${AFFINITY}"}}, {"node affinity"}),
        ({"tolerations": [{"key": "{{inputs.parameters.taint}}"}]}, {"tolerations"}),
        ({"containers": [{"resources": {"limits": {"cpu": "$(params.cpu)"}}}]}, {"resources"}),
        ({"containers": "main"}, {"resources"}),
    ],
)
def test_what_is_not_known_yet_is_marked(spec, unknown):
    assert Pod.from_spec(spec).unknown == unknown


def test_pods_that_differ_only_in_what_the_scheduler_ignores_are_equal():
    assert pod(f"containers: [{cpu(1, 'image: a')}]") == pod(f"containers: [{cpu('1000m', 'image: b')}]")
