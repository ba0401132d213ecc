import pytest

from capacity.manifests.drivers import drivers_of

DRIVER = "dra-driver-nvidia-gpu"
GPUS_OFF = {"resources": {"gpus": {"enabled": False}}}
OPERATOR_WITH_DRA = {"gpuCluster": {"deployCR": True}, "clusterPolicy": {"deployCR": False}}


def pulumi(chart, **inputs):
    return {"kind": "Release", "chart": f"oci://example.com/charts/{chart}-1.2.3.tgz", **inputs}


def flux(chart, **spec):
    return {"kind": "HelmRelease", "spec": {"chart": {"spec": {"chart": chart}}, **spec}}


def flux_by_reference(chart, **spec):
    return {"kind": "HelmRelease", "spec": {"chartRef": {"kind": "OCIRepository", "name": chart}, **spec}}


def found(item):
    return [(driver.role, driver.offers_gpus) for driver in drivers_of(item)]


@pytest.mark.parametrize("release", [pulumi, flux, flux_by_reference])
@pytest.mark.parametrize(
    ("chart", "values", "expected"),
    [
        (DRIVER, {}, [("driver", True)]),
        (DRIVER, GPUS_OFF, [("driver", False)]),
        ("gpu-operator", {}, [("operator's plugin", True)]),
        ("gpu-operator", OPERATOR_WITH_DRA, [("driver", True), ("operator's plugin", False)]),
        ("nvidia-device-plugin", {}, [("plugin", True)]),
        ("redis", {}, []),
    ],
)
def test_a_release_reads_alike_from_any_tool(release, chart, values, expected):
    assert found(release(chart, values=values)) == expected


@pytest.mark.parametrize("item", [pulumi(DRIVER, valueYamlFiles=["a.yaml"]), flux(DRIVER, valuesFrom=[{"name": "a"}])])
def test_values_out_of_sight_may_tolerate_anything(item):
    (driver,) = drivers_of(item)
    assert "tolerations" in driver.pod.unknown


@pytest.mark.parametrize(("group", "expected"), [("nvidia.com", [("driver", True)]), ("example.com", [])])
def test_the_operators_rendered_object_brings_a_driver(group, expected):
    assert found({"apiVersion": f"{group}/v1alpha1", "kind": "GPUCluster", "spec": {}}) == expected
