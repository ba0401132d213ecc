"""The values that Kapsule's API takes, from its specification, its SDKs' validation rules and the provider.

The stack file's models and the rule `accepted-values` both read this table.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from capacity.scaleway.tags import LABEL_NAME
from capacity.text import closest

T = TypeVar("T")


class Bound(NamedTuple):
    accepts: Callable[[Any], object]
    wanted: str  # reads on from "must be"
    # An accepted value to advise in place of a given one, where there is an obvious choice.
    instead: Callable[[Any], Any] = lambda _: None

    def check(self, value: T) -> T:
        """For use as a validator."""
        if not self.accepts(value):
            raise ValueError(f"must be {self.wanted}")
        return value


def _up_to(characters: int) -> Bound:
    return Bound(
        lambda text: len(str(text)) <= characters, f"at most {characters:,} characters long"
    )


def _between(lowest: int, highest: int) -> Bound:
    return Bound(
        lambda number: _is_whole(number) and lowest <= int(number) <= highest,
        f"from {lowest} to {highest:,}",
        lambda number: min(max(int(number), lowest), highest) if _is_whole(number) else None,
    )


def _is_whole(number: Any) -> bool:
    return isinstance(number, int | float) or bool(re.fullmatch(r"[-+]?[0-9]{1,20}", str(number)))


def _matching(pattern: str, wanted: str) -> Bound:
    return Bound(lambda text: re.fullmatch(pattern, str(text)), wanted)


def one_of(*choices: str) -> Bound:
    return Bound(
        choices.__contains__,
        f"one of {', '.join(choices)}" if len(choices) > 1 else choices[0],
        lambda text: closest(str(text).replace("_", ""), choices) or choices[0],
    )


# The provider sends the text as it is, and the autoscaler and the kubelet read it with Go's
# time.ParseDuration. That takes a bare 0, and micro as either of Unicode's two signs.
DURATION = _matching(
    r"0|(?=.{,100}$)(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|[u\u00b5\u03bc]s|ms|s|m|h))+",
    "a duration such as 10m or 1h30m",
)
NAME = _up_to(100)
MIN_ROOT_VOLUME_GB, MAX_ROOT_VOLUME_GB = 20, 10_000
ROOT_VOLUME_GB = _between(MIN_ROOT_VOLUME_GB, MAX_ROOT_VOLUME_GB)
# b_ssd is closed to new pools. It is spelt like l_ssd, and sbs_5k is what took its place.
ROOT_VOLUME_TYPE = one_of("sbs_5k", "sbs_15k", "l_ssd")._replace(instead=lambda _: "sbs_5k")
LABEL_KEY = _matching(
    rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{LABEL_NAME}",
    "a Kubernetes key such as example.com/team",
)
LABEL_VALUE = _matching(f"({LABEL_NAME})?", "up to 63 letters, digits and . _ - between them")
ALLOW_RULE_DESCRIPTION = _up_to(2000)

# By the stack file's key, with the field of the live cluster that holds it.
CLUSTER_BOUNDS = [
    ("name", "name", NAME),
    ("description", "description", _up_to(4096)),
    (
        "type",
        "type_",
        _matching(
            r"(kapsule|multicloud)(-dedicated-[0-9]+)?", "an offer such as kapsule-dedicated-4"
        ),
    ),
    ("autoscaler.estimator", "autoscaler_config.estimator", one_of("binpacking")),
    ("autoscaler.logLevel", "autoscaler_config.log_level", _between(0, 4)),
    ("autoscaler.scaleDownDelayAfterAdd", "autoscaler_config.scale_down_delay_after_add", DURATION),
    ("autoscaler.scaleDownUnneededTime", "autoscaler_config.scale_down_unneeded_time", DURATION),
    (
        "autoscaler.scaleDownUtilizationThreshold",
        "autoscaler_config.scale_down_utilization_threshold",
        Bound(
            lambda share: not isinstance(share, int | float) or 0 < share < 1,
            "above 0 and below 1",
            lambda share: min(max(share, 0.01), 0.99),
        ),
    ),
    (
        "autoscaler.maxGracefulTerminationSec",
        "autoscaler_config.max_graceful_termination_sec",
        _between(0, 2**32 - 1),
    ),
    (
        "autoscaler.expendablePodsPriorityCutoff",
        "autoscaler_config.expendable_pods_priority_cutoff",
        _between(-(2**31), 2**31 - 1),
    ),
    (
        "openIdConnect.issuerUrl",
        "open_id_connect_config.issuer_url",
        _matching(r"https://.{1,247}", "an https:// address of at most 255 characters"),
    ),
    ("openIdConnect.clientId", "open_id_connect_config.client_id", _up_to(255)),
    ("openIdConnect.usernameClaim", "open_id_connect_config.username_claim", _up_to(100)),
    ("openIdConnect.usernamePrefix", "open_id_connect_config.username_prefix", _up_to(100)),
    ("openIdConnect.groupsPrefix", "open_id_connect_config.groups_prefix", _up_to(100)),
]

# By the type that a version gives for a kubelet argument.
_KUBELET_TYPES = {
    "bool": _matching(r"(?i:true|false|t|f|0|1)", "true or false"),
    "uint16": _between(0, 2**16 - 1),
    "uint32": _between(0, 2**32 - 1),
    "int32": _between(-(2**31), 2**31 - 1),
    "duration": DURATION,
    "quantity": _matching(
        r"\+?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?", "a quantity such as 10Mi"
    ),
}


def kubelet_bound(type: str) -> Bound:
    """A type that is not known here takes any value."""
    if type.startswith("enum:"):
        return one_of(*type.removeprefix("enum:").split("|"))
    return _KUBELET_TYPES.get(type, Bound(lambda _: True, ""))
