"""The inputs of the Terraform module that this project replaces, as stack settings."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from capacity.errors import UserError
from capacity.scaleway.names import region_of, type_name
from capacity.text import counted, did_you_mean
from policies.settings.validation import InvalidSettings
from poolctl.adopt.draft import DEFAULT_ZONE, Draft
from poolctl.adopt.hcl import HclFile, Map, Unresolved
from pools.spec import StackSpec
from pools.spec.kinds import burst_kind_for

CLUSTER_INPUTS = {
    "name": "cluster_name",
    "region": "region",
    "version": "k8s_version",
    "publicIpDisabled": "public_ip_disabled",
}
DEFAULT_TYPES = {
    "ci_training_l40s": "L40S-1-48G",
    "ci_training_h100": "H100-1-80G",
    "ci_compile_cpu": None,
    "ci_compile_cpu_hm": "POP2-HM-32C-256G",
}
SWITCH = {"true": True, "1": True, "false": False, "0": False}


class Module:
    """Reading an input that cannot be resolved gives None, and adds to `problems`."""

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, HclFile(path)
        self._inputs = self._file.inputs
        self.problems: dict[str, str] = {}
        further = (re.fullmatch(r"enable_(.+)_pool", name) for name in self._inputs.values)
        self._stems = list(
            dict.fromkeys(["platform", *DEFAULT_TYPES, *(match[1] for match in further if match)])
        )
        self._known = {
            *CLUSTER_INPUTS.values(),
            *(name for stem in self._stems for name in _inputs_of(stem).values()),
        }
        if not self._inputs.rest and self._known.isdisjoint(self._inputs.values):
            raise UserError(
                f"{path} sets none of the module's inputs, such as cluster_name and k8s_version. "
                "Give the terragrunt.hcl that has the cluster's `inputs`, or its .tfvars file."
            )

    def text(self, name: str) -> str | None:
        value = self._inputs.get(name)
        if isinstance(value, Unresolved):
            self.problems[name] = f"cannot be resolved from {value}"
        elif isinstance(value, Map):
            self.problems[name] = "must be one value, not a map"
        elif value is not None:
            return str(value).lower() if isinstance(value, bool) else value.strip() or None
        return None

    def identity(self, name: str, option: str) -> str | None:
        """For an input that says which cluster is meant, where a guess could adopt the wrong one."""
        value = self._required(name) if name == "cluster_name" else self.text(name)
        if name in self.problems:
            raise UserError(f"{self.path}: {name} {self.problems[name]}. Give {option}.")
        return value

    def convert(self, zone: str | None, region: str | None, name: str | None) -> Draft:
        """Settings for a new cluster."""
        cluster = {
            "name": name or self._required("cluster_name"),
            "zone": zone or DEFAULT_ZONE,
            "version": self._required("k8s_version"),
            "publicIpDisabled": self._switch("public_ip_disabled") or False,
        }
        region = region or self.text("region")
        if region and not zone and region.lower() != region_of(DEFAULT_ZONE):
            self.problems["region"] = (
                f"is {region}, and the default zone is {DEFAULT_ZONE}. Give --zone"
            )
        pools = {stem: settings for stem in self._stems if (settings := self._pool(stem))}
        if not self.problems:
            self._validate(cluster | {"region": region}, pools)
        if self.problems:
            listed = "".join(
                f"\n  {input}: {problem.rstrip('.')}." for input, problem in self.problems.items()
            )
            raise UserError(
                f"{self.path} cannot be converted, because of "
                f"{counted(len(self.problems), 'input')}:{listed}\n"
                "Write plain values for these in a copy of the file."
            )
        draft = Draft(
            f"a new cluster, from {self.path}",
            cluster,
            {_pool_name(stem): pools[stem] for stem in pools},
        )
        draft.left_out += self._unread()
        draft.left_out.append(
            "The module has no input for the platform pool's minimum, so it is 1. "
            "Raise pools.platform.minSize to keep more nodes."
        )
        if self._file.includes:
            draft.left_out.append(
                "Included files are not read. An input that only they set has its default here."
            )
        return draft

    def disagreements(self, draft: Draft) -> Iterator[str]:
        """Where the file and the running cluster differ, and what in the file was not understood."""
        running = draft.cluster | {"publicIpDisabled": draft.cluster.get("publicIpDisabled", False)}
        pairs = [
            ("k8s_version", self.text("k8s_version"), running["version"]),
            ("public_ip_disabled", self._switch("public_ip_disabled"), running["publicIpDisabled"]),
        ]
        for stem in self._stems:
            inputs, live = _inputs_of(stem), draft.pools.get(_pool_name(stem))
            if stem != "platform":
                pairs.append(
                    (
                        inputs["enabled"],
                        self._switch(inputs["enabled"]),
                        _pool_name(stem) in draft.running,
                    )
                )
            if live:
                type = self.text(inputs["type"])
                pairs.append((inputs["type"], type and type_name(type), live["type"]))
                pairs.append((inputs["maxSize"], self.text(inputs["maxSize"]), live["maxSize"]))
        for name, written, found in pairs:
            if written is not None and _shown(written) != _shown(found):
                yield (
                    f"{name} is {_shown(written)} in {self.path.name}, and {_shown(found)} live, "
                    "which is kept."
                )
        for name, problem in self.problems.items():
            yield f"{name} {problem}. The live value is used."
        yield from self._unread()

    def _pool(self, stem: str) -> dict[str, Any] | None:
        inputs = _inputs_of(stem)
        if stem == "platform":
            kind, type = "platform", self.text(inputs["type"]) or "DEV1-L"
        elif self._switch(inputs["enabled"]):
            type = (
                self.text(inputs["type"])
                or DEFAULT_TYPES.get(stem)
                or self._required(inputs["type"])
                or ""
            )
            kind = burst_kind_for(type_name(type))
        else:
            return None
        most = self.text(inputs["maxSize"]) or "1"
        whole = re.fullmatch(r"(\d{1,9})(\.0*)?", most, re.ASCII)
        return {"kind": kind, "type": type_name(type), "maxSize": int(whole[1]) if whole else most}

    def _validate(self, cluster: dict[str, Any], pools: dict[str, dict[str, Any]]) -> None:
        """An error is reported under the name that it has in the user's file."""
        inputs = {
            f"cluster.{key}": name for key, name in (CLUSTER_INPUTS | {"zone": "--zone"}).items()
        }
        for stem in pools:
            inputs |= {
                f"pools.{_pool_name(stem)}.{key}": name for key, name in _inputs_of(stem).items()
            }
        try:
            StackSpec.from_sections(
                {"cluster": cluster, "pools": {_pool_name(stem): pools[stem] for stem in pools}}
            )
        except InvalidSettings as error:
            for each in error.errors:
                path = ".".join(each.path)
                self.problems[inputs.get(path, path)] = each.message

    def _required(self, name: str) -> str | None:
        if not (value := self.text(name)):
            self.problems.setdefault(name, "is not set in this file, and has no default")
        return value

    def _switch(self, name: str) -> bool | None:
        value = self.text(name)
        if value and value.lower() not in SWITCH:
            self.problems[name] = f"must be true or false, not {value}"
        return SWITCH.get(value.lower()) if value else None

    def _unread(self) -> Iterator[str]:
        """By name alone: a value may be a secret."""
        for name in self._inputs.values:
            if name not in self._known:
                yield (
                    f"The input {name} is not "
                    f"read.{did_you_mean(name, self._known - self._inputs.values.keys())}"
                )


def _inputs_of(stem: str) -> dict[str, str]:
    return {"enabled": f"enable_{stem}_pool", "type": f"{stem}_type", "maxSize": f"{stem}_max_size"}


def _pool_name(stem: str) -> str:
    return stem.replace("_", "-")


def _shown(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
