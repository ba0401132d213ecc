import pulumi
import pulumiverse_scaleway as scaleway

import pools
from pools.program import main

main()

provider = scaleway.Provider("own", region="fr-par")
spec = pools.ClusterSpec(name="ml", zone="fr-par-2", version="1.36", public_ip_disabled=True)
cluster = pools.Cluster("ml", spec, pulumi.ResourceOptions(providers=[provider]))
specs = {
    "home": pools.PlatformPoolSpec(),
    "busy": pools.CpuPoolSpec(type="PRO2-XXS", max_size=2, tags=["team=ml"]),
    "two": pools.CpuPoolSpec(type="PRO2-XXS", autoscaling=False, size=2),
    "none": pools.CpuPoolSpec(type="PRO2-XXS", autoscaling=False, size=0),
}
pools.InCluster("inside", cluster, [pools.Pool(name, each, cluster) for name, each in specs.items()])
