from pulumi_oci import containerengine as oke

from tests.cloud_sdks.programs.inside import claiming_pod, version
from tests.policies.dra.stacks import DRA


def declare(fixed):
    cluster = oke.Cluster("cluster", compartment_id="team", vcn_id="network", kubernetes_version=f"v{version(fixed)}")
    claiming_pod(cluster.id)
    labels = [oke.NodePoolInitialNodeLabelArgs(key=key, value=value) for key, value in DRA.items()]
    for name, shape, size in [("at-zero", "VM.GPU.A10.1", int(fixed)), ("cpu", "VM.Standard.E5.Flex", 0)]:
        oke.NodePool(
            name,
            cluster_id=cluster.id,
            compartment_id="team",
            node_shape=shape,
            initial_node_labels=labels,
            node_config_details=oke.NodePoolNodeConfigDetailsArgs(size=size, placement_configs=[]),
        )
