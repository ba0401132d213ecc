import pytest

from tests.poolctl.operating import COMPILE, H100, L40S, poolctl, write_stack
from tests.stacks import bring_up, production

HIGH_MEMORY = "ci-compile-cpu-hm"


@pytest.mark.parametrize(
    ("job", "pool"),
    [
        ("--memory 60Gi", HIGH_MEMORY),
        ("--memory 60G", HIGH_MEMORY),
        ("--memory 60GB", HIGH_MEMORY),
        ("--memory 58G", COMPILE),
        ("--memory 58Gi", HIGH_MEMORY),
        ("--memory 512Mi --cpu 500m", "platform"),
        ("--memory 1G --cpu 4", COMPILE),
        ("--gpus 1", L40S),
        ("--memory 100G --gpus 1", H100),
    ],
)
def test_the_cheapest_pool_that_holds_the_job(api, cloud, job, pool):
    cloud.stock["H100-1-80G"] = "available"
    result = poolctl("fit", *job.split(), "--format", "json")
    assert (result.code, result.json["pool"]) == (0, pool)
    assert result.json["nodeSelector"] == {"k8s.scaleway.com/pool-name": pool}


def test_every_other_pool_has_its_reason(api, cloud, tmp_path):
    cloud.quota["POP2-HM-16C-128G"] = 0
    pools = {
        "no-quota": {"kind": "high-memory", "type": "POP2-HM-16C-128G"},
        "parked": {"kind": "high-memory", "autoscaling": False, "size": 0},
        "unsold": {"kind": "cpu", "type": "POP2-9C-999G"},
    }
    out = poolctl("fit", "--memory", "60G", "--config", write_stack(tmp_path, pools)).out
    assert out.startswith(f"{HIGH_MEMORY} is the cheapest pool")
    for reason in (
        f"{COMPILE}: the job needs 55.9 GiB of memory, and POP2-HC-32C-64G leaves pods 54.4 GiB",
        f"{L40S}: it is kept for jobs that use a GPU.",
        "no-quota: the quota for POP2-HM-16C-128G is 0.",
        "parked: it is parked.",
        "unsold: POP2-9C-999G is not in the catalog of fr-par-2.",
    ):
        assert reason in out


def test_or_else_the_cheapest_type_with_quota_left(api, cloud):
    def suggestion():
        result = poolctl("fit", "--gpus", 2, "--format", "json")
        assert (result.code, result.json["pool"]) == (1, None)
        return result.json["suggestion"]

    assert suggestion() is None  # The one type with quota is out of stock.
    cloud.stock["H100-2-80G"] = "available"
    assert suggestion() == {"kind": "h100", "type": "H100-2-80G", "hourly": 5.733}
    cloud.quota["L4-2-24G"] = 1
    assert suggestion()["type"] == "L4-2-24G"
    cloud.add_server("L4-2-24G")
    cloud.catalog["H100-2-80G"]["arch"] = "arm64"
    assert suggestion() is None
    assert "nor would any type with stock and quota in fr-par-2" in poolctl("fit", "--gpus", 2).out


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("--memory 60", "write 60G or 60Gi"),
        ("--memory 60m", "write 60M or 60Mi"),
        ("--memory -1G", "must be an amount of memory"),
        ("--memory 1G --cpu many", "must be a number of CPUs"),
        ("--gpus -1", "--gpus"),
        ("", "Say what the job needs"),
    ],
)
def test_bad_quantities(job, message):
    result = poolctl("fit", *job.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_a_pool_that_is_out_of_stock_is_not_recommended_unless_it_has_a_node(api, cloud):
    job = ("fit", "--memory", "100G", "--gpus", 1)
    result = poolctl(*job)
    assert result.code == 1
    assert result.out.startswith("No declared pool that holds the job can run it now")
    assert f"{H100}: H100-1-80G is out of stock in fr-par-2." in result.out
    cloud.stock["H100-1-80G"] = "available"
    bring_up(cloud, production())
    cloud.scale(H100, 1)
    cloud.stock["H100-1-80G"] = "shortage"
    assert poolctl(*job, "--format", "json").json["pool"] == H100


def test_a_job_that_fits_only_some_pools_of_a_group(api, tmp_path):
    stack = write_stack(tmp_path, groups={"training": [H100, L40S], "builds": [COMPILE]})
    out = poolctl("fit", "--memory", "100G", "--gpus", 1, "--config", stack).out
    assert f"group.kapsule-pools/training=true: the job fits only {H100}." in out
    assert "builds" not in out
    assert "training=true: the job fits every pool." in poolctl("fit", "--gpus", 1, "--config", stack).out


def test_the_answer_has_the_toleration_and_a_type_to_wait_for_only_if_one_is_big_enough(api):
    assert 'Tolerations: [{"key": "kapsule-pools/burst"' in poolctl("fit", "--memory", "60G").out
    assert "Fix: use L4-8-24G once this is over" in poolctl("fit", "--gpus", "8").out
    assert "Fix: split the job" in poolctl("fit", "--memory", "9000G").out
