"""The components as a platform engineer uses them, on the real engine."""

import re

import pytest

from poolctl.sandbox.cloud import Reply
from tests.e2e.programs import Trials

CLUSTER = """
cluster = Cluster("ml", spec())
PlatformPool("platform", PlatformPoolSpec(), cluster)
"""
TRAINING = 'L40sPool("training", L40sPoolSpec({}), cluster{})\n'


def training(spec="", opts=""):
    return TRAINING.format(spec, f", Opts({opts})" if opts else "")


@pytest.fixture(scope="module")
def running(open_sandbox, tmp_path_factory):
    with open_sandbox(program="#") as box:
        trials = Trials(box, tmp_path_factory.mktemp("saved"))
        trials.passes(CLUSTER + training())
        box.cloud.scale("training", 1)
        trials.save()
        yield trials


@pytest.fixture
def trials(running):
    return running.restore()


def provider_of(box, name):
    (pool,) = [each for each in box.state() if each["urn"].endswith(f"pool:Pool::{name}")]
    return pool["provider"].split("::")[-2].partition("_")[0]


def test_an_unchanged_program_reads_kubernetes_alone_and_hears_of_hooks_at_most_once(trials):
    output = trials.passes(CLUSTER + training(), "preview", "--expect-no-changes").output
    assert {request.path.split("/")[1] for request in trials.box.api.requests} == {"k8s"}
    assert "warn [" not in output
    assert output.partition("Diagnostics:")[2].count("has no resource hooks") == (not trials.box.has_hooks)


@pytest.mark.parametrize("command", [(), ("preview",)], ids=["up", "preview"])
def test_a_busy_pool_is_not_dropped(trials, command):
    result = trials.is_refused(CLUSTER, *command, saying="enabled=False and allow_disruption=True")
    assert "unhandled" not in result.output


def test_a_pool_is_dropped_once_it_is_empty_or_waived(trials):
    waiver = {"rule": "disruptive-change", "pool": "training", "reason": "done", "until": "2099-01-31"}
    trials.box.write_stack({"guardrails": {"waivers": [waiver]}})
    assert trials.passes(CLUSTER).lost == {"a node of training is gone"}
    trials.box.write_stack({})
    trials.restore().cloud.scale("training", 0)
    trials.passes(CLUSTER)
    assert len(trials.cloud.pools) == 1


@pytest.mark.parametrize(
    "program",
    [
        CLUSTER + 'L40sPool("gpu", L40sPoolSpec(), cluster)',
        CLUSTER + 'L40sPool("gpu", L40sPoolSpec(), cluster, pool_name="training")',
        CLUSTER + 'L40sPool("gpu", L40sPoolSpec(), cluster, Opts(aliases=[Alias(name="training")]))',
        CLUSTER.replace('"ml"', '"main"') + training(),
        CLUSTER.replace('"ml", spec()', '"main", spec("main")') + training(),
    ],
    ids=["pool", "its component", "with an alias", "the cluster's component", "the cluster"],
)
def test_a_rename_that_would_cost_a_busy_pool_is_refused(trials, program):
    trials.is_refused(program)


def test_a_program_that_catches_a_refusal_still_deletes_nothing(trials):
    trials.is_refused(f"{CLUSTER}try:\n    {training('root_volume_gb=300')}except pulumi.RunError:\n    pass")


def test_a_program_that_exits_early_drops_no_busy_pool(trials):
    trials.is_refused(CLUSTER + "raise SystemExit(0)", saying="called sys.exit")
    trials.passes(CLUSTER + training() + "raise SystemExit(0)")
    assert "disruptive-change" not in trials.run(CLUSTER + "raise ValueError").output


def test_a_pool_that_pulumi_retains_may_be_dropped_and_delete_before_replace_takes_none(trials):
    trials.passes(CLUSTER + training("", "retain_on_delete=True"))
    assert trials.passes(CLUSTER).lost == set()
    program = CLUSTER + training("", "delete_before_replace=True")
    (urn,) = [each["urn"] for each in trials.restore().box.state() if each["urn"].endswith("pool:Pool::training")]
    assert trials.run(program, "up", "--skip-preview", "--replace", urn).lost == set()


def test_an_unprotected_cluster_is_not_replaced_by_its_options(open_sandbox, tmp_path):
    """No pool of the stack stands in the way: the busy one is another's."""
    program = 'cluster = Cluster("ml", spec(protect=False, delete_additional_resources={}), Opts({}))'
    elsewhere = (
        "transformations=[lambda a: a.props.update(project_id='00000000-0000-4000-8000-000000000000')"
        " if a.type_.endswith('cluster:Cluster') else None]"
    )
    with open_sandbox(program="#") as box:
        trials = Trials(box, tmp_path)
        trials.passes(program.format(False, ""))
        box.cloud.add_pool(*box.cloud.clusters, "theirs", "DEV1-M", size=1)
        trials.save()
        moved = ["parent=Team('team')", elsewhere] + ["providers=[scaleway.Provider('p')]"] * (not box.has_hooks)
        for opts in moved:
            trials.restore().is_refused(program.format(False, opts))
            assert box.api.writes == []
        wrong_alias = "parent=Team('team'), aliases=[Alias(name='other')]"
        trials.restore().is_refused(program.format(False, wrong_alias), "preview")
        (urn,) = [each["urn"] for each in box.state() if each["urn"].endswith("cluster:Cluster::ml")]
        trials.is_refused(program.format(False, "delete_before_replace=True"), "up", "--replace", urn)
        assert trials.passes(program.format(True, "replace_on_changes=['*']")).lost == set()


def test_a_cluster_is_not_dropped_from_under_its_pools(trials):
    (id,) = trials.cloud.clusters
    trials.cloud.add_pool(id, "theirs", "DEV1-M", size=1)
    program = CLUSTER.replace('Cluster("ml", spec())', f'Cluster.get("ml", "fr-par/{id}", zone="fr-par-2")')
    result = trials.is_refused(program + training(), saying="Its cluster, ml, would be deleted")
    assert all(f"of pool {name}." in result.output for name in ("platform", "training", "theirs"))


def test_a_move_with_aliases_is_no_edit_and_a_parents_rename_is_seen(trials):
    program = """
team = Team("{0}", Opts(aliases=[Alias(name="a")]))
moved = Opts(parent=team, aliases=[Alias(name="ml", parent=None)])
cluster = Cluster("main", spec(), moved)
PlatformPool("platform", PlatformPoolSpec(), cluster)
moved = Opts(parent=team, aliases=[Alias(name="training", parent=None)] if "{0}" == "a" else [])
L40sPool("{0}-gpu", L40sPoolSpec(), cluster, moved, pool_name="{1}")
"""
    trials.passes(program.format("a", "training"))
    assert trials.box.api.writes == []
    trials.is_refused(program.format("b", "b-gpu"))


@pytest.mark.parametrize(
    "late",
    [
        f"cluster.id.apply(lambda _: {training().strip()} and None)",
        f"pulumi.runtime.invoke('pulumi:pulumi:readStackOutputs', {{'name': pulumi.get_stack()}})\n{training()}",
        f"Output.from_input(asyncio.sleep(1.5)).apply(lambda _: {training().strip()} and None)",
    ],
    ids=["in an apply", "after an invoke", "after a wait"],
)
def test_a_pool_that_is_declared_late_raises_no_alarm(trials, late):
    trials.passes(CLUSTER + 'CompileCpuPool("new", CompileCpuPoolSpec(), cluster, Opts(parent=cluster))\n' + late)
    assert len(trials.cloud.pools) == 3


def test_an_upgrade_waits_to_hear_that_a_late_pool_allows_it(trials):
    allowed = "allow_disruption=True"
    program = CLUSTER.replace("spec()", 'spec().model_copy(update={"version": "1.37"})')
    program = program.replace("PlatformPoolSpec()", f"PlatformPoolSpec({allowed})")
    program += "Output.from_input(asyncio.sleep(1)).apply(lambda _: {} and None)"
    trials.is_refused(program.replace("{} and", f"{training().strip()} and"), saying="Upgrading the cluster")
    trials.passes(program.replace("{} and", f"{training(allowed).strip()} and"))
    assert trials.cloud.pool("training")["version"] == "1.37.1"
    waiting = training(f"{allowed}, labels={{'in': cluster.id.apply(lambda id: id[7:])}}")
    trials.restore().passes(program.rpartition("\n")[0] + "\n" + waiting)


def test_a_pool_that_wakes_during_up_is_kept(trials):
    trials.cloud.scale("training", 0)
    trials.box.api.intercept = lambda request: (
        trials.cloud.scale("training", 1) and None if request.method == "PATCH" else None
    )
    program = CLUSTER.replace("PlatformPoolSpec()", "PlatformPoolSpec(max_size=2)")
    for edit in (training("root_volume_gb=300"), ""):
        id = trials.cloud.pool("training")["id"]
        trials.is_refused(program.replace("max_size=2", f"max_size={2 + len(edit)}") + edit, saying="pool training")
        assert trials.cloud.pool("training")["id"] == id
        trials.cloud.scale("training", 0)


def test_an_outage_stops_what_might_destroy_and_nothing_else(trials):
    trials.box.api.intercept = lambda request: Reply(403) if request.path.endswith("/nodes") else None
    assert "unchecked" in trials.passes(CLUSTER + training(), "preview").output
    trials.is_refused(CLUSTER + training("root_volume_gb=300"), saying="may have running nodes")


def test_options_reach_the_pool_and_the_guard_knows_them(trials):
    trials.is_unchanged(CLUSTER + training("root_volume_gb=300", "ignore_changes=['rootVolumeSizeInGb']"))
    trials.is_refused(CLUSTER + training("autohealing=False", "replace_on_changes=['autohealing']"))
    bigger = (
        "lambda a: pulumi.ResourceTransformationResult({**a.props, 'root_volume_size_in_gb': %d}, a.opts) "
        "if a.type_.startswith('scaleway') else None"
    )
    trials.is_refused(CLUSTER + training("", f"transformations=[{bigger % 300}]"), saying="from 200 to 300")
    trials.is_unchanged(CLUSTER + training("root_volume_gb=300", f"transformations=[{bigger % 200}]"))
    in_place = "lambda a: a.props['taints'].append(%r) if a.type_.startswith('scaleway') else None"
    taint = {"key": "a", "value": "b", "effect": "NoExecute"}
    trials.is_refused(CLUSTER + training("", f"transformations=[{in_place % taint}]"), saying="drain")
    trials.passes(CLUSTER + training("", f"transformations=[{in_place % (taint | {'effect': 'NoSchedule'})}]"))
    assert len(trials.cloud.pool("training")["taints"]) == 2


NEW = 'new = scaleway.network.Vpc("new", region="fr-par").id\n'


def test_an_unknown_output_is_never_read_as_unchanged(trials):
    group = "placement_group_id=new.apply(lambda id: id.replace('fr-par', 'fr-par-2'))"
    trials.is_refused(NEW + CLUSTER + training(group), "preview", saying="placementGroupId")
    taint = NEW + CLUSTER + training("tags=[new.apply(lambda _: 'taint=a=b:NoExecute')]")
    assert "not all known until `up`" in trials.passes(taint, "preview").output
    trials.is_refused(taint, saying="would drain pool training")


def test_outputs_reach_the_pool_and_a_secret_one_stays_secret(trials):
    labels = "labels={'vpc': new.apply(lambda id: id[7:]), 'team': Output.secret('hunter2')}"
    program = NEW + CLUSTER + training(f"{labels}, tags=Output.secret(['taint=k=hunter3:NoSchedule'])")
    result = trials.passes(program, "up", "--diff")
    pool = trials.cloud.pool("training")
    assert (pool["labels"]["team"], pool["labels"]["vpc"] in trials.cloud.vpcs, pool["tags"]) == (
        "hunter2",
        True,
        ["taint=k=hunter3:NoSchedule"],
    )
    refused = trials.is_refused(program.replace("'team'", "'nvidia.com/mig.config'"))
    drained = trials.is_refused(program.replace("hunter3:NoSchedule", "hunter4:NoExecute"))
    assert "hunter" not in result.output + refused.output + drained.output
    ours = [each for each in trials.box.state() if each["type"].startswith("kapsule-pools:")]
    assert "hunter" not in str(ours)


PROVIDER = 'p = scaleway.Provider("p", region="fr-par"{})\n'
WITH_PROVIDER = CLUSTER.replace("spec()", "spec(), Opts(providers=[p])")


def test_pools_use_their_clusters_provider(open_sandbox, tmp_path):
    with open_sandbox(program="#") as box:
        trials = Trials(box, tmp_path)
        program = PROVIDER.format("") + WITH_PROVIDER + training()
        trials.passes(program)
        assert (provider_of(box, "platform"), provider_of(box, "training")) == ("p", "p")
        box.cloud.scale("training", 1)
        trials.is_unchanged(program)
        assert "unchecked" not in trials.passes(program, "preview").output
        other = PROVIDER.format("") + WITH_PROVIDER + 'q = scaleway.Provider("q")\n' + training("", "providers=[q]")
        assert trials.run(other).lost == set()
        unknown = NEW + PROVIDER.format(", organization_id=new") + WITH_PROVIDER + training()
        assert "its account cannot be read" in trials.run(unknown, "preview").output


def test_another_stack_adds_a_pool_and_a_cluster_on_the_same_network(trials):
    (cluster,) = trials.cloud.clusters.values()
    program = f"""
theirs = Cluster.get("ml", Output.from_input("fr-par/{cluster["id"]}"), zone="fr-par-2")
CompileCpuPool("build", CompileCpuPoolSpec(%s), theirs)
ours = Cluster("own", spec("own", protect=False, network={{"id": "fr-par/{cluster["private_network_id"]}"}}))
PlatformPool("own-platform", PlatformPoolSpec(), ours, pool_name="platform")
"""
    assert trials.box.run("pulumi", "stack", "init", "team").returncode == 0
    team = ("--stack", "team")
    try:
        trials.passes(program % "", "up", *team)
        assert (len(trials.cloud.private_networks), trials.cloud.pool("build")["cluster_id"]) == (1, cluster["id"])
        trials.cloud.scale("build", 1)
        trials.is_refused(program % "root_volume_gb=50", "up", "--skip-preview", *team)
        trials.is_refused(re.sub("CompileCpuPool.*", "", program), "up", "--skip-preview", *team)
    finally:
        trials.box.run("pulumi", "stack", "select", trials.box.stack)


KAPSULES = """
def stack(name, gpus):
    pools = {{"platform": {{"kind": "platform"}}, "gpu": {{"kind": "l40s", "max_size": gpus}}}}
    return StackSpec(cluster=spec(name), pools=pools)

a, b = Kapsule("a", stack("a", {})), Kapsule("b", stack("b", {}), Opts(parent=Team("team")))
pulumi.export("pools", b.outputs["pools"])
"""
EXTRA = 'CompileCpuPool("extra", CompileCpuPoolSpec(), a.cluster)'


def test_two_kapsules_share_a_program_and_a_quota(open_sandbox, tmp_path):
    with open_sandbox(program="#") as box:
        trials = Trials(box, tmp_path)
        box.cloud.quota["L40S-1-48G"] = 3
        trials.passes(KAPSULES.format(1, 2) + EXTRA)
        assert sorted(pool["name"] for pool in box.cloud.pools.values()) == [
            "extra",
            "gpu",
            "gpu",
            "platform",
            "platform",
        ]
        box.cloud.scale("extra", 1)
        trials.is_unchanged(KAPSULES.format(1, 2) + EXTRA)
        result = trials.run(KAPSULES.format(2, 2) + EXTRA)
        assert ("block [quota-headroom]" in result.output, box.api.writes) == (True, []), result.output
        trials.is_refused(KAPSULES.format(1, 2), saying="would remove pool extra")
        trials.is_refused(
            KAPSULES.format(1, 2).replace(', Kapsule("b"', ', None and Kapsule("b"').replace("b.outputs", "a.outputs")
            + EXTRA
        )


@pytest.mark.parametrize(
    ("program", "said"),
    [
        (CLUSTER + training("max_size=0"), "max_size: found 0; must be at least 1"),
        (CLUSTER + 'H100Pool("gpu", L40sPoolSpec(), cluster)', "Declare it as a L40sPool"),
    ],
)
def test_a_bad_spec_gets_a_message_and_deletes_nothing(trials, program, said):
    result = trials.run(program)
    assert (said in result.output, "Traceback" in result.output, result.lost) == (True, False, set()), result.output


def test_a_users_own_policies_module_is_named(trials):
    (clash := trials.box.project / "policies.py").write_text("")
    trials.box.reload()
    try:
        result = trials.run(CLUSTER)
    finally:
        clash.unlink()
        trials.box.reload()
    assert ("policies.py hides the package" in result.output, "Traceback" in result.output) == (True, False), (
        result.output
    )
