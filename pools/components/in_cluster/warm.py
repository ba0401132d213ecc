"""The placeholder pods that keep a pool's nodes up in its warm windows.

In every minute of a window, a CronJob replaces its Job with a new one, whose pods each need a node
of the pool to themselves. Nothing is remembered from one minute to the next, so an `up`, an edit or
a restart takes effect within one.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from capacity import scheduling
from capacity.pods import HOSTNAME
from capacity.scaleway.records import Taint
from capacity.warm import UNTIL, WARM_LABEL, WINDOW, Window
from pools.components.in_cluster.manifests import OWNER, Manifest, manifest

# Queues, quotas and sidecar injectors leave this namespace alone.
NAMESPACE = "kube-system"
PRIORITY_CLASS = f"{OWNER}-warm"
DAEMON_LABEL = "pod-template-generation"  # Only the pods of DaemonSets have it.
NAMESPACE_LABEL = "kubernetes.io/metadata.name"  # Every namespace has it.
IMAGE = "registry.k8s.io/pause:3.10"
LIFE_SECONDS = 90  # of a Job that none replaces: a window's last
# A node that is busy, or that the autoscaler has its eye on, must still take a placeholder.
TOLERATED = [
    {"operator": "Exists", "effect": "PreferNoSchedule"},
    *(
        {"key": f"node.kubernetes.io/{resource}-pressure", "operator": "Exists"}
        for resource in ("memory", "disk", "pid")
    ),
]


def priority_class(cutoff: int) -> Manifest:
    """The lowest priority for which the autoscaler adds a node."""
    return manifest(
        "scheduling.k8s.io/v1",
        "PriorityClass",
        PRIORITY_CLASS,
        value=cutoff,
        preemptionPolicy="Never",
    )


def cron_jobs(pool: str, windows: Sequence[Window], taints: Sequence[Taint]) -> Iterator[Manifest]:
    # A CronJob's name has at most 52 characters, and fewer kinds of them than a pool's.
    plain = re.sub(r"[^a-z0-9]", "-", pool.lower())[:30]
    name = f"warm-{plain}-{hashlib.sha256(pool.encode()).hexdigest()[:8]}"
    timetable = ((window, schedule) for window in windows for schedule in schedules(window))
    for number, (window, schedule) in enumerate(timetable):
        job = {
            "parallelism": window.nodes,
            "activeDeadlineSeconds": LIFE_SECONDS,
            "template": _placeholder(pool, window, taints),
        }
        spec = {
            "schedule": schedule,
            "timeZone": window.time_zone,
            "concurrencyPolicy": "Replace",
            "startingDeadlineSeconds": 60,  # A minute that was missed is not made up for.
            # The deadline is how a window ends, and no alert should take it for a failure.
            "failedJobsHistoryLimit": 0,
            "successfulJobsHistoryLimit": 0,
            "jobTemplate": {"spec": job},
        }
        cron_job = manifest("batch/v1", "CronJob", f"{name}-{number}", NAMESPACE, spec=spec)
        cron_job["metadata"]["labels"][WARM_LABEL] = pool
        cron_job["metadata"]["annotations"][WINDOW] = json.dumps(window._asdict())
        yield cron_job


def schedules(window: Window) -> Iterator[str]:
    """Cron expressions that together match each minute of the window once."""
    for days, minutes in window.spans():
        weekdays = ",".join(map(str, sorted((day + 1) % 7 for day in days)))  # Sunday is 0.
        by_hour = {
            hour: _cron_range([minute % 60 for minute in within])
            for hour, within in groupby(minutes, lambda minute: minute // 60)
        }
        for within, hours in groupby(by_hour, by_hour.__getitem__):
            yield f"{within} {_cron_range(list(hours))} * * {weekdays}"


def _cron_range(numbers: Sequence[int]) -> str:
    return f"{numbers[0]}-{numbers[-1]}"


def _placeholder(pool: str, window: Window, taints: Sequence[Taint]) -> dict[str, Any]:
    """It requests nothing, so it takes no job's room, and fits a node that jobs have filled."""
    placeholders = {"labelSelector": {"matchLabels": {WARM_LABEL: pool}}, "topologyKey": HOSTNAME}
    is_work = [{"key": key, "operator": "DoesNotExist"} for key in (WARM_LABEL, DAEMON_LABEL)]
    work = {
        "labelSelector": {"matchExpressions": is_work},
        "namespaceSelector": {"matchExpressions": [{"key": NAMESPACE_LABEL, "operator": "Exists"}]},
        "topologyKey": HOSTNAME,
    }
    affinity = {
        "podAntiAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": [
                placeholders | {"matchLabelKeys": ["batch.kubernetes.io/job-name"]}
            ]
        },
        # Beside jobs, or it would keep an idle node, to which the autoscaler might move one.
        # Else where the last one was, or no idle node would ever be idle for long enough.
        "podAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 100, "podAffinityTerm": work},
                {"weight": 10, "podAffinityTerm": placeholders},
            ]
        },
    }
    container = {
        "name": "placeholder",
        "image": IMAGE,
        "lifecycle": {"preStop": {"sleep": {"seconds": 5}}},  # until the next one is placed
    }
    return {
        "metadata": {
            "labels": {WARM_LABEL: pool},
            "annotations": {
                UNTIL: window.until,
                "cluster-autoscaler.kubernetes.io/safe-to-evict": "true",
            },
        },
        "spec": {
            "nodeSelector": scheduling.node_selector(pool),
            "tolerations": [*scheduling.tolerations(taints), *TOLERATED],
            "affinity": affinity,
            "priorityClassName": PRIORITY_CLASS,
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "containers": [container],
        },
    }
