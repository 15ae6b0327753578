import numpy as np
import torch

from panoseg_training.augmentation.mosaic import RARITY_POWER, Mosaics, Variant
from panoseg_training.loop.feature_cache import write_features


def mosaics_of(tmp_path, token_labels):
    """Each token's one feature is its label, in both views."""
    variants = []
    for index, labels in enumerate(token_labels):
        views = torch.stack([labels, labels.roll(8, -1)]).float()
        write_features(views[:, None, None, :, :, None], tmp_path / f"{index}.safetensors")
        pixels = labels.repeat_interleave(4, 0).repeat_interleave(4, 1).byte()
        variants.append(Variant(tmp_path / f"{index}.safetensors", pixels))
    return Mosaics(variants, token_labels.flatten().bincount().clamp(min=1) ** -RARITY_POWER, grid=(8, 16), strips=4)


def test_both_views_and_the_labels_stay_in_register(tmp_path):
    mosaics = mosaics_of(tmp_path, torch.randint(9, (3, 8, 16), generator=torch.Generator().manual_seed(0)))
    for seed in range(10):
        taps, labels = mosaics.draw(np.random.default_rng(seed))
        first, second = taps[:, 0, 0, :, :, 0].byte()
        assert torch.equal(first, labels[::4, ::4])
        assert torch.equal(second, first.roll(8, -1))


def test_a_rare_class_turns_up_more_often(tmp_path):
    token_labels = torch.zeros(10, 8, 16, dtype=torch.long)
    token_labels[3, :, 0] = 1
    mosaics, rng = mosaics_of(tmp_path, token_labels), np.random.default_rng(0)
    share = np.mean([mosaics.draw(rng)[1].float().mean() for _ in range(100)])
    assert share > 2.5 * token_labels.float().mean()
