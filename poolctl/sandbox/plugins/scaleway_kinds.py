"""The Scaleway resources that the fake provider knows, and how the real provider treats each input."""

from dataclasses import dataclass, field

from poolctl.sandbox.plugins.provider import Properties


@dataclass(frozen=True)
class ResourceKind:
    """Properties are listed by their Pulumi names, between spaces."""

    path: str
    tokens: str
    required: str = ""
    optional: str = ""
    computed: str = ""  # optional too, and left as it is when not given
    replacing: str = ""
    outputs: str = ""
    # A block's defaults apply only if the block is given.
    defaults: Properties = field(default_factory=dict)
    # Where the API's name is not the snake-case one.
    sent_as: dict[str, str] = field(default_factory=dict)
    read_as: dict[str, str] = field(default_factory=dict)

    @property
    def locality(self) -> str:
        return "zone" if "/zones/" in self.path else "region"

    @property
    def inputs(self) -> list[str]:
        return [*f"{self.required} {self.optional} {self.computed}".split(), *self.defaults]


VPC = ResourceKind(
    "/vpc/v2/regions/{}/vpcs",
    "network/vpc:Vpc index/vpc:Vpc",
    optional="tags",
    computed="name enableRouting region projectId",
    replacing="region projectId",
    outputs="isDefault organizationId",
    read_as={"enableRouting": "routing_enabled"},
)
PRIVATE_NETWORK = ResourceKind(
    "/vpc/v2/regions/{}/private-networks",
    "network/privateNetwork:PrivateNetwork index/vpcPrivateNetwork:VpcPrivateNetwork",
    optional="tags",
    computed="name vpcId ipv4Subnet enableDefaultRoutePropagation region projectId",
    replacing="vpcId ipv4Subnet region projectId",
    outputs="organizationId",
    sent_as={"enableDefaultRoutePropagation": "default_route_propagation_enabled"},
)
GATEWAY_IP = ResourceKind(
    "/vpc-gw/v2/zones/{}/ips",
    "network/publicGatewayIp:PublicGatewayIp index/vpcPublicGatewayIp:VpcPublicGatewayIp",
    optional="tags",
    computed="reverse zone projectId",
    replacing="zone projectId",
    outputs="address organizationId",
)
GATEWAY = ResourceKind(
    "/vpc-gw/v2/zones/{}/gateways",
    "network/publicGateway:PublicGateway index/vpcPublicGateway:VpcPublicGateway",
    required="type",
    optional="tags bastionEnabled",
    computed="name ipId bastionPort enableSmtp zone projectId",
    replacing="ipId zone projectId",
    outputs="bandwidth status organizationId",
    sent_as={"bastionEnabled": "enable_bastion"},
    read_as={"bastionEnabled": "bastion_enabled", "enableSmtp": "smtp_enabled"},
)
GATEWAY_NETWORK = ResourceKind(
    "/vpc-gw/v2/zones/{}/gateway-networks",
    "network/gatewayNetwork:GatewayNetwork index/vpcGatewayNetwork:VpcGatewayNetwork",
    required="gatewayId privateNetworkId",
    computed="ipamConfigs zone",
    replacing="gatewayId privateNetworkId zone",
    outputs="macAddress status",
    defaults={"enableMasquerade": True},
    read_as={"enableMasquerade": "masquerade_enabled"},
)
CLUSTER = ResourceKind(
    "/k8s/v1/regions/{}/clusters",
    "kubernetes/cluster:Cluster index/kubernetesCluster:KubernetesCluster",
    required="cni version deleteAdditionalResources",
    optional="description tags featureGates admissionPlugins apiserverCertSans privateNetworkId",
    computed="name type autoscalerConfig autoUpgrade openIdConnectConfig podCidr serviceCidr "
    "serviceDnsIp region projectId",
    replacing="cni privateNetworkId podCidr serviceCidr serviceDnsIp region projectId",
    outputs="apiserverUrl wildcardDns kubeconfigs status upgradeAvailable organizationId",
    defaults={
        "upgradePools": True,
        "autoscalerConfig": {
            "disableScaleDown": False,
            "scaleDownDelayAfterAdd": "10m",
            "scaleDownUnneededTime": "10m",
            "estimator": "binpacking",
            "expander": "random",
            "ignoreDaemonsetsUtilization": False,
            "balanceSimilarNodeGroups": False,
            "expendablePodsPriorityCutoff": -10,
            "scaleDownUtilizationThreshold": 0.5,
            "maxGracefulTerminationSec": 600,
        },
    },
    sent_as={
        "disableScaleDown": "scale_down_disabled",
        "groupsClaims": "groups_claim",
        "requiredClaims": "required_claim",
    },
    read_as={"apiserverUrl": "cluster_url", "wildcardDns": "dns_wildcard"},
)
ACL = ResourceKind(
    "/k8s/v1/regions/{}/clusters",
    "kubernetes/acl:Acl",
    required="clusterId",
    optional="aclRules noIpAllowed",
    computed="region",
    replacing="clusterId region",
)
POOL = ResourceKind(
    "/k8s/v1/regions/{}/pools",
    "kubernetes/pool:Pool index/kubernetesNodePool:KubernetesNodePool",
    required="clusterId nodeType size",
    optional="tags labels taints startupTaints kubeletArgs placementGroupId userData",
    computed="name minSize maxSize upgradePolicy rootVolumeType rootVolumeSizeInGb "
    "securityGroupId version privateNetworkId zone region",
    replacing="clusterId nodeType name zone region containerRuntime placementGroupId "
    "rootVolumeType rootVolumeSizeInGb publicIpDisabled privateNetworkId userData",
    outputs="currentSize nodes status",
    defaults={
        "autoscaling": False,
        "autohealing": False,
        "containerRuntime": "containerd",
        "publicIpDisabled": False,
        "waitForPoolReady": True,
        "upgradePolicy": {"maxUnavailable": 1, "maxSurge": 0},
    },
    read_as={"currentSize": "size"},
)

KINDS = {
    f"scaleway:{token}": kind
    for kind in (VPC, PRIVATE_NETWORK, GATEWAY_IP, GATEWAY, GATEWAY_NETWORK, CLUSTER, ACL, POOL)
    for token in kind.tokens.split()
}
