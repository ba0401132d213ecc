import pytest

from capacity.quantities import parse_cpu, parse_memory


@pytest.mark.parametrize(
    ("text", "amount"),
    [("60G", 60e9), ("60GB", 60e9), ("60 gb", 60e9), ("60Gi", 60 * 2**30), ("1.5GiB", 1.5 * 2**30), ("6e10", 60e9)],
)
def test_memory(text, amount):
    assert parse_memory(text) == amount


@pytest.mark.parametrize("text", ["60", "512m", "-1G", "G", "60 gigs", "1,5G", "nan"])
def test_memory_that_is_ambiguous_or_wrong(text):
    with pytest.raises(ValueError, match=r"write|such as"):
        parse_memory(text)


def test_cpu():
    assert [parse_cpu(text) for text in ("8", "0.5", "500m")] == [8, 0.5, 0.5]
