import numpy as np
import pytest
import torch
from PIL import Image

from panoseg import checkpoint
from panoseg.networks.depth import with_blanks


@pytest.fixture(scope="module")
def side():
    model = checkpoint.open_model("indoor-fine").depth_side
    network = model.config.build().eval().requires_grad_(False)
    network.load_state_dict(model.state)
    return model, network


def images_of(config, depth):
    return config.network_input(torch.zeros(512, 1024, 3), depth)[None]


def test_it_tells_floor_from_table_and_leaves_the_classes_that_it_never_learnt(side, room):
    model, network = side
    depth = torch.tensor(np.array(Image.open(room / "depth_mm.png")) / 1000).float()
    floor, table, *unlearnt = map(model.classes.index, ("floor", "table", "beam", "lamp", "tripod"))
    logits = torch.zeros(1, 33, 128, 256)
    logits[:, [floor, table, *unlearnt]] = 6
    found = network(images_of(model.config, depth), logits).softmax(1)[0]
    assert found[floor, 110:120].mean() > 1.2 * found[table, 110:120].mean()
    torch.testing.assert_close(found[unlearnt], logits.softmax(1)[0, unlearnt])


def test_without_depth_or_without_a_floor_nothing_changes(side, room):
    model, network = side
    depth = torch.tensor(np.array(Image.open(room / "depth_mm.png")) / 1000).float()
    depth[256:] = 0
    images, logits = images_of(model.config, depth), torch.randn(1, 33, 128, 256)
    assert "no floor" in model.config.depth_warnings(depth, images[0, 1])[0]
    for given in (images, with_blanks(images[:, :1], 2)):
        assert torch.equal(network(given, logits), logits)
