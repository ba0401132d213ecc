from collections.abc import Iterator
from functools import partial

from policies.findings import Example, Finding, rule
from policies.model.dra.plan import DraCluster, DraContext, DraObject
from policies.model.dra.versions import (
    API_RELEASES,
    STABLE_SINCE,
    STATE_THE_VERSION,
    ClusterVersions,
    apis_in,
    dotted,
    shape_of,
)
from policies.settings.dra import Version

SHAPES = {"flat": "directly on each request", "nested": "under `exactly`"}

EXAMPLE = Example(
    refused="""
        pools: {ci-training-l40s: {gpuAccess: dra, minSize: 1}}
        guardrails: {rollbackVersion: '1.33'}
    """,
    accepted="""
        pools: {ci-training-l40s: {gpuAccess: dra, minSize: 1}}
        guardrails: {budget: {idleMonthly: 1200}, rollbackVersion: '1.35'}
    """,
)


@rule("dra-api-version", scope="both", example=EXAMPLE)
def dra_api_version(context: DraContext) -> Iterator[Finding]:
    """The cluster must serve the version of resource.k8s.io that a manifest is written in.

    The API changed in every release from 1.31 to 1.34, and since then only v1 is served by default.
    A manifest that the cluster does not serve fails halfway through `up`, after the pools have been
    created.
    """
    clusters = ClusterVersions(context)
    for item in context.plan.objects:
        check = partial(_wrong_version, item, context.settings.dra_beta_apis, clusters.rollback)
        finding = _wrong_shape(item) or clusters.check(item.cluster, check)
        if finding and (context.whole or finding.level == "block"):
            yield finding


def _wrong_shape(item: DraObject) -> Finding | None:
    wanted = shape_of(item.api)
    if item.shape in (None, wanted):
        return None
    return item.finding(
        "block",
        f"{item.name} would be refused by the API server, halfway through `up`.",
        [f"{_written(item)}, and a request has the shape of another version."],
        [f"put deviceClassName, count and selectors {SHAPES[wanted]}"],
    )


def _wrong_version(
    item: DraObject, betas: bool, rollback: Version | None, cluster: DraCluster
) -> Finding | None:
    running, opted_in = cluster.version, betas or item.api in cluster.beta_apis
    refused = f"{item.name} would be refused by the API server, halfway through `up`."
    in_doubt = f"{item.name} may be refused by the API server, halfway through `up`."
    first = dotted(API_RELEASES.get(item.api, API_RELEASES["v1"])[0])
    if running and item.api not in apis_in(running):
        why = f"{_written(item)}, which Kubernetes {dotted(running)} does not serve."
        return item.finding("block", refused, [why], list(_fixes(item, running)) or ["remove it"])
    if running and running[:2] >= STABLE_SINCE and item.api != "v1" and not opted_in:
        why = f"{_written(item)}, which Kubernetes {dotted(running)} serves only on request."
        fix = "set guardrails.draBetaApis: true, if the API server has it turned on"
        return item.finding("block", refused, [why], [_rewrite(item, "v1"), fix])
    # A cluster that serves a beta today keeps it after a downgrade.
    if rollback and item.api not in apis_in(rollback):
        return item.finding(
            "block",
            f"{item.name} would stop working after a downgrade to {dotted(rollback)}.",
            [f"{_written(item)}, which that rollbackVersion does not serve."],
            [f'set guardrails.rollbackVersion: "{first}"', "remove guardrails.rollbackVersion"],
        )
    if cluster.version_pending:
        why = f"{_written(item)}, and the cluster's version is not known until `up`."
        return item.finding("unchecked", in_doubt, [why], [STATE_THE_VERSION])
    if not running and item.api != "v1" and not (opted_in and "beta" in item.api):
        detail = [
            f"{_written(item)}, which is not served by default from {dotted(STABLE_SINCE)}.",
            "The stack does not state the cluster's version.",
        ]
        return item.finding("warn", in_doubt, detail, [_rewrite(item, "v1"), STATE_THE_VERSION])
    return None


def _fixes(item: DraObject, running: Version) -> Iterator[str]:
    served = apis_in(running)
    if served and not item.path:  # The stack file's claims are written by the program.
        yield _rewrite(item, served[-1])
    if item.api in API_RELEASES and running[:2] < API_RELEASES[item.api][0]:
        yield f"upgrade the cluster to {dotted(API_RELEASES[item.api][0])} or later"


def _written(item: DraObject) -> str:
    return f"It is written in resource.k8s.io/{item.api}"


def _rewrite(item: DraObject, api: str) -> str:
    shape = shape_of(api)
    moves = f", with deviceClassName {SHAPES[shape]}" if item.shape not in (None, shape) else ""
    return f"set apiVersion: resource.k8s.io/{api}{moves}"
