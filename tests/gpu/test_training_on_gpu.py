"""What training does only on a GPU. The other training tests use one too, where there is one."""

import pytest
import torch

from tests.test_distillation import settings
from train import loop
from train.distillation import asking
from train.distillation.run import distill

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU"),
]


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [(loop, "_as_graphs", lambda *_, **__: None), (asking, "_MOST_OF_GPU_MEMORY", 0)],
    ids=["without graphs", "with the lessons off the GPU"],
)
def test_the_same_student_is_taught(
    module, name, value, tiny_run, tiny_dataset, tmp_path, monkeypatch
):
    # Adam would blow rounding errors up into whole steps.
    taught = settings(str(tiny_run), steps=4, views=64, precision="fp32", optimiser="sgd")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    usual = distill(*taught, tiny_dataset, tmp_path / "usual", device="cuda")

    monkeypatch.setattr(module, name, value)
    other = distill(*taught, tiny_dataset, tmp_path / "other", device="cuda")

    assert other.metrics["loss"] == pytest.approx(usual.metrics["loss"], rel=0.01)
    torch.testing.assert_close(other.weights, usual.weights, atol=0.01, rtol=0.01)
