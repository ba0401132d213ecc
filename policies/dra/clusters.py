"""Which Kubernetes release an object of the plan runs on."""

from policies.dra.versions import Version, parse_version
from policies.model.dra import Cluster, DraCase


class Clusters:
    def __init__(self, case: DraCase) -> None:
        self._stated = parse_version(case.settings.guardrails.kubernetes_version)
        self.rollback = parse_version(case.settings.guardrails.rollback_version)
        self._by_key = {cluster.cluster: cluster for cluster in case.plan.clusters}
        # An object that is tied to no cluster can be judged only where they are all alike.
        alike = len({(one.version, one.version_pending, one.beta_apis) for one in case.plan.clusters}) == 1
        self._default = case.plan.clusters[0] if alike else Cluster(name="")

    def of(self, key: str | None) -> Cluster:
        return self._by_key.get(key, self._default)

    def version(self, key: str | None) -> Version | None:
        return self._stated or self.of(key).version

    def pending(self, key: str | None) -> bool:
        return not self._stated and self.of(key).version_pending
