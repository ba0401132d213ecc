"""`cluster.network` and `cluster.gateway`."""

from pydantic import Field, ValidationInfo, field_validator
from pydantic.alias_generators import to_camel

from policies.settings.validation import Count, Settings
from pools.spec.values import Cidr, Name, OrOutput, RegionalId, Tags, ZonalId, Zone


class VpcSpec(Settings):
    import_id: RegionalId | None = Field(None, description="Take over this live VPC.")
    name: Name | None = Field(None, description="The cluster's name if left out.")
    tags: Tags = Field([], description="Scaleway tags.")
    routing: bool = Field(
        True, description="Route between its Private Networks. It cannot be turned off again."
    )


class NetworkSpec(Settings):
    import_id: RegionalId | None = Field(None, description="Take over this live Private Network.")
    name: Name | None = Field(None, description="The cluster's name if left out.")
    tags: Tags = Field([], description="Scaleway tags.")
    subnet: Cidr | None = Field(
        None, description="The IPv4 range. Scaleway picks a /22 if left out."
    )
    default_route_propagation: bool | None = Field(
        None, description="Take default routes from the rest of the VPC."
    )
    vpc: VpcSpec | None = Field(None, description="The VPC that this stack declares.")
    vpc_id: OrOutput[RegionalId] | None = Field(
        None, description="In place of vpc: a VPC to use without owning it."
    )
    id: OrOutput[RegionalId] | None = Field(
        None, description="In place of all the above: a Private Network to use without owning it."
    )

    @field_validator("id")
    @classmethod
    def _stands_alone(cls, id: str, info: ValidationInfo) -> str:
        if others := [to_camel(key) for key, value in info.data.items() if value not in (None, [])]:
            raise ValueError(
                "names a network that the stack does not own, "
                f"so it cannot go with {', '.join(others)}. Keep one or the other"
            )
        return id

    @field_validator("vpc_id")
    @classmethod
    def _is_the_only_vpc(cls, vpc_id: str | None, info: ValidationInfo) -> str | None:
        if info.data.get("vpc"):
            raise ValueError(
                "names a VPC that the stack does not own, so it cannot go with `vpc`. Keep one"
            )
        return vpc_id


class GatewaySpec(Settings):
    import_id: ZonalId | None = Field(None, description="Take over this live Public Gateway.")
    ip_import_id: ZonalId | None = Field(None, description="Take over its IP address.")
    attachment_import_id: ZonalId | None = Field(
        None, description="Take over its link to the network."
    )
    name: Name | None = Field(None, description="The cluster's name if left out.")
    type: str = Field("VPC-GW-S", description="The gateway's size.")
    zone: Zone | None = Field(None, description="The cluster's zone if left out.")
    tags: Tags = Field([], description="Scaleway tags.")
    ip_tags: Tags = Field([], description="Scaleway tags of its IP address.")
    bastion: bool = Field(False, description="Run the SSH bastion.")
    bastion_port: Count | None = Field(None, description="The bastion's port.")
    smtp: bool = Field(False, description="Let mail out.")
