"""`dra-claim-consumers`, `dra-claim-size` and `dra-api-version`."""

import pytest

from tests.policies.dra import families
from tests.policies.dra.stacks import (
    DRA,
    check,
    claim,
    deployment,
    kapsule,
    levels,
    manifest,
    pod,
    pod_spec,
    pool,
    provider_of,
    request,
    template,
)
from tests.policies.packs import UNKNOWN, Declared

SHARING = {"template": {"spec": pod_spec(shared="shared")}}
SELECTING = {"spec": pod_spec(shared="shared", nodeSelector={"team": "ml"})}
FLAT = {"name": "gpu", "deviceClassName": "gpu.nvidia.com"}


def scaler(target="serve", most=200, kind="Deployment", **options):
    spec = {"scaleTargetRef": {"kind": kind, "name": target}, "maxReplicas": most}
    return manifest("autoscaling/v2:HorizontalPodAutoscaler", "scaler", spec, **options)


def cron_job(parallelism, **spec):
    return manifest(
        "batch/v1:CronJob", "nightly", {"jobTemplate": {"spec": {"parallelism": parallelism, **SHARING}}, **spec}
    )


def daemon_set(**spec):
    return manifest("apps/v1:DaemonSet", "agent", SHARING | spec)


def job_set(*sizes):
    jobs = [{"name": "w", "replicas": n, "template": {"spec": {"parallelism": each, **SHARING}}} for n, each in sizes]
    return manifest("jobset.x-k8s.io/v1alpha2:JobSet", "train", {"replicatedJobs": jobs})


@pytest.mark.parametrize(
    ("resources", "pods"),
    [
        ([pod(template=None, shared="shared")], 1),
        ([pod(resourceClaims=[{"name": name, "resourceClaimName": "shared"} for name in "ab"])], 1),
        ([pod(resourceClaims=[{"name": "a", "source": {"resourceClaimName": "shared"}}])], 1),
        ([deployment(replicas=None)], 1),
        ([deployment(replicas=101, surge=None)], 127),
        ([deployment(replicas=100, surge="10%")], 110),
        ([deployment(replicas=100, surge=7)], 107),
        (
            [manifest("apps/v1:Deployment", "serve", {"replicas": 100, "strategy": {"type": "Recreate"}, **SHARING})],
            100,
        ),
        ([deployment(surge=None), scaler()], 250),
        ([deployment(), scaler("another")], 1),
        ([deployment(), scaler(kind="StatefulSet")], 1),
        ([deployment(), scaler(namespace="other")], 1),
        ([served := deployment(), scaler(UNKNOWN, links={"spec": [served]})], 200),
        ([deployment(), manifest("keda.sh/v1alpha1:ScaledObject", "keda", {"scaleTargetRef": {"name": "serve"}})], 100),
        ([manifest("apps/v1:StatefulSet", "db", {"replicas": 40, **SHARING})], 40),
        ([manifest("apps/v1:StatefulSet", "db", SHARING), scaler("db", 50, "StatefulSet")], 50),
        ([manifest("apps/v1:ReplicaSet", "bare", {"replicas": 9, **SHARING})], 9),
        ([manifest("batch/v1:Job", "once", {"completions": 500, **SHARING})], 1),
        ([manifest("batch/v1:Job", "wide", {"parallelism": 500, "completions": 20, **SHARING})], 20),
        ([cron_job(30, concurrencyPolicy="Forbid")], 30),
        ([job_set((4, 8), (1, 1))], 33),
        ([manifest("keda.sh/v1alpha1:ScaledJob", "queue", {"jobTargetRef": {"parallelism": 2, **SHARING}})], 200),
        ([daemon_set(), pool("a", 1, DRA, maxSize=100), pool("b", 1, DRA, maxSize=27)], 127),
        ([daemon_set(updateStrategy={"rollingUpdate": {"maxSurge": "10%"}}), pool("a", 1, DRA, maxSize=100)], 110),
        ([daemon_set(), families.gke_pool({}, min_nodes=1)], 12),
    ],
)
def test_pods_are_counted_up_to_the_limit_exactly(resources, pods):
    def verdict(others):
        return check(claim(), deployment("others", others), *resources, rule="dra-claim-consumers")

    assert verdict(256 - pods) == []
    (found,) = verdict(257 - pods)
    assert found.level == "block"
    assert found.message.startswith("257 pods can share ResourceClaim default/shared")


def test_one_workload_is_blocked_before_it_is_created():
    (found,) = check(claim(), deployment(replicas=210, surge=None))
    assert found.policy == "dra-claim-consumers"
    assert found.message.splitlines() == [
        "263 pods can share ResourceClaim default/shared, and 7 would stay Pending.",
        "  Its reservedFor list holds 256.",
        "  Deployment serve runs up to 263 pods: 210 replicas and a rollout surge of 53.",
        "  Fix: run at most 256 pods of Deployment serve at once",
        "  Or:  give each pod a claim of its own, with a ResourceClaimTemplate",
        "  Or:  spread the pods over several claims",
    ]


def test_templates_are_exempt():
    spec = {"replicas": 1000, "template": {"spec": pod_spec("gpu")}}
    assert check(template(), manifest("apps/v1:Deployment", "serve", spec)) == []


def test_claims_are_told_apart_by_name_namespace_and_cluster():
    first = deployment("first", 200)
    assert levels(first, deployment("second", 200, namespace="default")) == ["block"]
    assert levels(first, deployment("second", 200, "another")) == []
    assert levels(first, deployment("second", 200, namespace="other")) == []
    assert levels(first, deployment("second", 200, provider={"namespace": "other"})) == []
    assert levels(first, deployment("second", 200, provider={"context": "elsewhere"})) == []


def test_unknown_names_are_followed_to_their_resources():
    namespace, shared = manifest("core/v1:Namespace", "ml", {}), claim()
    links = {"metadata": [namespace], "spec": [shared]}
    both = [deployment(name, 200, UNKNOWN, namespace=UNKNOWN, links=links) for name in "ab"]
    (found,) = check(namespace, shared, *both)
    assert (found.level, found.message.split(",")[0]) == ("block", "400 pods can share ResourceClaim ml/shared")


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ([deployment(replicas=UNKNOWN)], ["unchecked"]),
        ([deployment(surge=UNKNOWN)], ["unchecked"]),
        ([deployment(), scaler(most=UNKNOWN)], ["unchecked"]),
        ([deployment(), scaler(UNKNOWN, 300)], ["unchecked"]),
        ([deployment(replicas=UNKNOWN), deployment("big", 300)], ["block"]),
        ([deployment(replicas=300, surge=UNKNOWN)], ["block"]),
        ([deployment(replicas=300, shared=UNKNOWN)], ["block"]),
        ([deployment(replicas=100, shared=UNKNOWN), deployment("other", 100)], []),
        ([deployment(replicas=200, shared=UNKNOWN), deployment("other", 100)], ["unchecked"]),
        ([deployment(replicas=200, namespace=UNKNOWN), deployment("other", 100, "another")], []),
        ([daemon_set()], ["unchecked"]),
        ([daemon_set(), families.node_pool(labels={})], ["unchecked"]),
        ([daemon_set(template=SELECTING), families.scaling_group(min_nodes=1, maxSize=257)], ["warn"]),
        ([daemon_set(template=SELECTING), families.scaling_group(min_nodes=1, maxSize=256)], []),
        ([cron_job(200)], ["warn"]),
        ([cron_job(100)], []),
    ],
)
def test_what_cannot_be_counted_is_not_passed(resources, expected):
    assert levels(*resources) == expected


@pytest.mark.parametrize(
    ("version", "rollback", "pods", "expected"),
    [
        ("1.32.0", None, 32, []),
        ("1.32.0", None, 33, ["block"]),
        ("1.31", None, 33, ["block"]),
        ("1.32.1", None, 256, []),
        ("1.32", None, 33, ["warn"]),
        ("1.32", None, 257, ["block"]),
        (None, None, 256, []),
        (UNKNOWN, None, 32, []),
        (UNKNOWN, None, 33, ["unchecked"]),
        ("1.33", "1.32.1", 256, []),
        ("1.33", "1.32.0", 32, []),
        ("1.33", "1.32.0", 33, ["block"]),
        ("1.33", "1.32", 33, ["warn"]),
    ],
)
def test_the_limit_follows_the_version(version, rollback, pods, expected):
    assert levels(kapsule(version), deployment(replicas=pods), rollbackVersion=rollback) == expected


def test_declared_workloads_count_with_the_stacks_own():
    workloads = {"infer": {"pool": "gpu", "replicas": 200, "sharedClaim": "shared"}}
    assert levels(claim(), workloads=workloads) == []
    assert levels(claim(), deployment("infer", 200), workloads=workloads) == []
    assert levels(claim(), deployment("other", 57), workloads=workloads) == ["block"]


def test_a_declared_workload_blocks_its_claim_once():
    workloads = {"infer": {"pool": "gpu", "replicas": 257, "sharedClaim": "shared", "namespace": "ml"}}
    for resources, policy in (([claim(namespace="ml")], "dra-claim-consumers"), ([], "dra-claim-consumers-stack")):
        assert [found.policy for found in check(pool(), *resources, workloads=workloads)] == [policy]


def test_a_waiver_lets_it_through():
    waiver = {"rule": "dra-claim-consumers", "reason": "PodGroups lift the limit", "until": "2027-01-31"}
    assert [(found.level, found.mandatory) for found in check(deployment(replicas=300), waivers=[waiver])] == [
        ("waived", False)
    ]


def alternatives(*counts):
    return {"name": "any", "firstAvailable": [FLAT | {"count": count} for count in counts]}


@pytest.mark.parametrize(
    ("requests", "expected"),
    [
        ([request(count=32)], []),
        ([request(count=33)], ["block"]),
        ([request(count=32), request("dranet")], ["block"]),
        ([request()] * 33, ["block"]),
        ([request(allocationMode="All")], []),
        ([alternatives(64, 8)], []),
        ([alternatives(64, 33)], ["block"]),
        ([request(count=UNKNOWN)], ["unchecked"]),
        ([request(count=UNKNOWN), request(count=40)], ["block"]),
    ],
)
@pytest.mark.parametrize("kind", [claim, template])
def test_claim_size(kind, requests, expected):
    assert [(found.rule, found.level) for found in check(kind("big", *requests))] == [
        ("dra-claim-size", level) for level in expected
    ]


def test_claim_size_in_the_older_shape():
    assert levels(kapsule("1.33"), claim("big", FLAT | {"count": 33}, api="v1beta1")) == ["block"]


@pytest.mark.parametrize(
    ("api", "version", "settings", "expected"),
    [
        ("v1", "1.34", {}, []),
        ("v1", "1.40.2", {}, []),
        ("v1", "1.33.5", {}, ["block"]),
        ("v1", None, {}, []),
        ("v1", UNKNOWN, {}, ["unchecked"]),
        ("v1", UNKNOWN, {"kubernetesVersion": "1.35"}, []),
        ("v1", "1.36", {"kubernetesVersion": "1.33"}, ["block"]),
        ("v1", "1.34", {"rollbackVersion": "1.33"}, ["block"]),
        ("v1", "1.35", {"rollbackVersion": "1.34"}, []),
        ("v1beta2", "1.32", {}, ["block"]),
        ("v1beta2", "1.33", {}, []),
        ("v1beta1", "1.32", {}, []),
        ("v1beta1", "1.34", {}, ["block"]),
        ("v1beta1", "1.37", {"draBetaApis": True}, []),
        ("v1beta1", "1.38", {"draBetaApis": True}, ["block"]),
        ("v1beta1", None, {}, ["warn"]),
        ("v1alpha3", "1.31", {}, []),
        ("v1alpha3", "1.34", {"draBetaApis": True}, ["block"]),
        ("v1alpha2", "1.25", {}, ["block"]),
    ],
)
def test_api_version(api, version, settings, expected):
    manifest = claim("gpu", request() if api in ("v1", "v1beta2") else FLAT, api=api)
    found = check(kapsule(version), manifest, **settings)
    assert [(one.rule, one.level) for one in found] == [("dra-api-version", level) for level in expected]


def test_a_manifest_is_judged_by_its_own_cluster():
    old, new = kapsule("1.33", "old"), kapsule("1.36", "new")
    providers = [provider_of(old), provider_of(new)]
    (found,) = check(old, new, *providers, *(claim(one.name, provider=one) for one in providers))
    assert found.message.splitlines() == [
        "ResourceClaim old-kubernetes would be refused by the API server, halfway through `up`.",
        "  It is written in resource.k8s.io/v1, which Kubernetes 1.33 does not serve.",
        "  Fix: set apiVersion: resource.k8s.io/v1beta2",
        "  Or:  upgrade the cluster to 1.34 or later",
    ]


def test_a_manifest_of_no_known_cluster_is_not_passed_where_the_clusters_differ():
    assert levels(kapsule("1.35", "old"), kapsule("1.36", "new"), claim()) == []
    assert levels(kapsule("1.33", "old"), kapsule("1.36", "new"), claim()) == ["unchecked"]


def test_gke_says_which_betas_it_serves():
    betas = {"enabledApis": ["resource.k8s.io/v1beta1/resourceclaims"]}
    cluster = Declared("gcp:container/cluster:Cluster", "gke", {"minMasterVersion": "1.35", "enableK8sBetaApis": betas})
    assert levels(cluster, claim("gpu", FLAT, api="v1beta1")) == []


@pytest.mark.parametrize(("api", "wish"), [("v1", FLAT), ("v1beta1", request())])
def test_a_request_must_have_the_shape_of_its_version(api, wish):
    (found,) = check(claim("gpu", wish, api=api))
    assert (found.level, found.policy) == ("block", "dra-api-version")
    assert "Fix: put deviceClassName, count and selectors" in found.message
