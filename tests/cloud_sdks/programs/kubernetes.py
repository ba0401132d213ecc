"""The families that are custom resources, which have no typed SDK, and the workloads and charts, which do."""

from pulumi_aws import eks
from pulumi_kubernetes.apiextensions import CustomResource
from pulumi_kubernetes.apps import v1 as apps
from pulumi_kubernetes.autoscaling import v2 as autoscaling
from pulumi_kubernetes.batch import v1 as batch
from pulumi_kubernetes.core import v1 as core
from pulumi_kubernetes.helm import v3 as helm
from pulumi_kubernetes.meta import v1 as meta
from pulumi_kubernetes.resource import v1 as resource

from tests.cloud_sdks.programs.inside import claiming_pod, gpus, pod_spec, version
from tests.policies.dra import families


def declare(fixed):
    network = eks.ClusterVpcConfigArgs(subnet_ids=["subnet"])
    inside = claiming_pod(eks.Cluster("cluster", version=version(fixed), role_arn="role", vpc_config=network).endpoint)

    for one in [*families.cluster_api(fixed), *families.karpenter(fixed), *families.modelplane(fixed)]:
        inputs = one.inputs
        if "chart" in inputs:
            helm.Release(one.name, helm.ReleaseArgs(**inputs), opts=inside)
        else:
            metadata = meta.ObjectMetaArgs(**inputs["metadata"])
            CustomResource(one.name, inputs["apiVersion"], inputs["kind"], inputs["spec"], metadata, opts=inside)
    if not fixed:
        helm.Release("plugin", helm.ReleaseArgs(chart="nvidia-device-plugin"), opts=inside)

    claim = resource.ResourceClaim("shared", spec=gpus(33 - fixed), opts=inside)
    pods = core.PodTemplateSpecArgs(spec=pod_spec(resource_claim_name=claim.metadata.name))
    common = {"selector": meta.LabelSelectorArgs(), "template": pods}
    strategy = apps.DeploymentStrategyArgs(rolling_update=apps.RollingUpdateDeploymentArgs(max_surge="50%"))
    served = apps.Deployment("serve", spec=apps.DeploymentSpecArgs(strategy=strategy, **common), opts=inside)
    target = autoscaling.CrossVersionObjectReferenceArgs(kind="Deployment", name=served.metadata.name)
    scaler = autoscaling.HorizontalPodAutoscalerSpecArgs(scale_target_ref=target, max_replicas=100)
    autoscaling.HorizontalPodAutoscaler("scaler", spec=scaler, opts=inside)
    apps.StatefulSet("db", spec=apps.StatefulSetSpecArgs(replicas=57 - fixed, **common), opts=inside)
    batch.Job("once", spec=batch.JobSpecArgs(parallelism=40, completions=30, template=pods), opts=inside)
    job = batch.JobTemplateSpecArgs(spec=batch.JobSpecArgs(parallelism=20, template=pods))
    nightly = batch.CronJobSpecArgs(schedule="@daily", concurrency_policy="Forbid", job_template=job)
    batch.CronJob("nightly", spec=nightly, opts=inside)
