from capacity.scheduling import GPU
from capacity.slices import mig_labels
from tests.stacks import H100


def test_an_empty_mig_pool_wakes_for_one_slice_and_not_for_two(rig):
    rig.edit_pool(H100, labels=rig.cloud.pool(H100)["labels"] | mig_labels("1g.10gb"))
    rig.submit("two", H100, limits={GPU: 2})
    rig.until(lambda: rig.is_given_up("two"))
    assert rig.resized() == []
    rig.submit("one", H100, limits={GPU: 1})
    assert rig.runs_on("one") == rig.runs_on("two") == H100
