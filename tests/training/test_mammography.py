import numpy as np
import onnxruntime
import pytest

from likecase.kinds.mammography.labelled import by_image, read_labelled
from likecase.mammo.networks import ENCODER_CONTEXT, ENCODER_SIZE, PROPOSER_STRIDE, WEIGHTS, session
from likecase.training.images import TrainingImage
from likecase.training.samples import Sampler
from tests.support.mammograms import regions_table
from tests.support.node import likecase


@pytest.fixture
def images(tmp_path):
    return [TrainingImage.of(*pair) for pair in by_image(read_labelled(regions_table(tmp_path, range(3))))]


def test_a_seed_fixes_the_samples(images):
    first, again, other = (Sampler(images, np.random.default_rng(seed)).for_encoder()["picture"] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_targets_follow_the_mass_through_turns_and_shifts(images):
    samples = Sampler(images, np.random.default_rng(0))
    batch = samples.for_proposer()
    cells = batch["picture"][:, 0, PROPOSER_STRIDE // 2 :: PROPOSER_STRIDE, PROPOSER_STRIDE // 2 :: PROPOSER_STRIDE]
    assert cells[batch["heat"] == 1].mean() > 1.2

    batch = samples.for_encoder()
    masses = batch["mass"] == 1
    found, wanted = [], batch["box"][masses, :2]
    for picture in batch["picture"][masses, 0]:
        rows, columns = np.nonzero(picture > np.percentile(picture, 95))
        found.append((np.median([columns, rows], axis=1) / ENCODER_SIZE - 0.5) * ENCODER_CONTEXT)
    assert np.corrcoef(np.ravel(found), wanted.ravel())[0, 1] > 0.5


def test_pruning_loses_nothing_where_half_of_the_hidden_units_repeat_the_others(monkeypatch):
    torch = pytest.importorskip("torch")
    from likecase.training.models import Block, Trunk
    from likecase.training.pruning import pruned

    monkeypatch.setattr("likecase.training.models.DEPTHS", (2, 1, 1))
    torch.manual_seed(0)
    trunk = Trunk().eval().requires_grad_(False)
    for block in (module for module in trunk.modules() if isinstance(module, Block)):
        block.gamma.fill_(1)
        for values in block.mlp["fc1"].parameters():
            values[1::2] = values[::2]
    pictures = torch.randn(34, 1, ENCODER_SIZE, ENCODER_SIZE)
    smaller = pruned(trunk, pictures[2:].numpy())
    assert sum(map(torch.numel, smaller.parameters())) < 0.7 * sum(map(torch.numel, trunk.parameters()))
    assert torch.allclose(smaller(pictures[:2])[1], trunk(pictures[:2])[1], atol=0.02)


def test_the_command_writes_networks_that_can_replace_the_shipped_ones(tmp_path):
    pytest.importorskip("torch").manual_seed(0)
    from safetensors.torch import save_file

    from likecase.training.models import Trunk

    save_file(Trunk().state_dict(), tmp_path / "start.safetensors")
    steps = ["--encoder-steps", 2, "--proposer-steps", 1, "--classifier-steps", 4]
    steps += ["--pretrained", tmp_path / "start.safetensors"]
    likecase(None, "train-encoder", regions_table(tmp_path, range(2)), "--out", tmp_path, "--held-out", 0, *steps)
    assert np.load(tmp_path / "signatures.npy").shape[1] == np.load(WEIGHTS / "signatures.npy").shape[1]
    views = 3, 1, ENCODER_SIZE, ENCODER_SIZE
    for name, shape in (("encoder", views), ("classifier", views), ("proposer", (1, 1, 160, 64))):
        inputs = {"picture": np.random.default_rng(0).standard_normal(shape, np.float32)}
        trained = onnxruntime.InferenceSession(tmp_path / f"{name}.onnx").run(None, inputs)
        assert [output.shape for output in trained] == [output.shape for output in session(name).run(None, inputs)]
        assert all(np.isfinite(output).all() for output in trained)
