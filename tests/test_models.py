import numpy as np
import pytest
import timm
import torch

from train.losses import focal_loss
from train.models.fbc import FactorizedBilinearCoding, normalise
from train.models.trunks import MobileTrunk


def fbc_by_the_equations(layer, x, y, rank, sparsity):
    """One location at a time, with P written out and shrinkage before the maximum."""
    u, v = layer.u.weight[:, :, 0, 0].T, layer.v.weight[:, :, 0, 0].T
    p = torch.kron(torch.eye(u.shape[1] // rank), torch.ones(1, rank)).double()
    codes = []
    for x_v, y_v in zip(x.flatten(1).T, y.flatten(1).T, strict=True):
        raw = p @ ((u.T @ x_v + layer.u.bias) * (v.T @ y_v + layer.v.bias))
        codes.append(raw.sign() * (raw.abs() - sparsity / 2).clamp(min=0))
    z = torch.stack(codes).amax(0)
    rooted = z.sign() * z.abs().sqrt()
    return rooted / rooted.norm()


@pytest.mark.parametrize(("rank", "height", "width"), [(1, 3, 2), (3, 2, 2), (2, 1, 1)])
def test_fbc_matches_the_equations(rank, height, width):
    torch.manual_seed(rank)
    layer = FactorizedBilinearCoding(5, atoms=7, rank=rank, sparsity=0.1).double()
    x, y = torch.randn(2, 1, 5, height, width, dtype=torch.float64)

    expected = fbc_by_the_equations(layer, x[0], y[0], rank, 0.1)

    torch.testing.assert_close(layer(x, y)[0], expected, atol=1e-4, rtol=0)


def test_a_code_shrunk_to_zero_has_a_finite_gradient():
    z = torch.tensor([[0.0, 0.0], [0.0, 2.0]], requires_grad=True)

    normalise(z).sum().backward()

    assert z.grad.isfinite().all()


def test_focal_loss_matches_its_formula():
    logits, targets = torch.tensor([2.0, -1.0, 0.5, -90.0]), torch.tensor([1.0, 1.0, 0.0, 1.0])
    p_true = 1 / (1 + np.exp([-2.0, 1.0, 0.5, 90.0]))

    loss = focal_loss(logits, targets, gamma=2)

    assert loss.tolist() == pytest.approx(-((1 - p_true) ** 2) * np.log(p_true), rel=1e-5)


def test_the_trunk_sees_camera_bytes_as_timm_sees_normalised_rgb():
    torch.manual_seed(0)
    reference = timm.create_model("mobilenetv4_conv_small").eval()
    torch.manual_seed(0)
    trunk = MobileTrunk("mobilenetv4_conv_small", stages=1, pretrained=False).eval()
    bgrx = torch.randint(0, 256, (1, 64, 64, 4), dtype=torch.uint8)
    mean, std = (torch.tensor(reference.pretrained_cfg[key]) for key in ("mean", "std"))
    rgb = ((bgrx[..., [2, 1, 0]] / 255 - mean) / std).permute(0, 3, 1, 2)

    expected = reference.blocks[0](reference.bn1(reference.conv_stem(rgb)))

    # The first row and column meet the padding, which is mid-grey here and the mean there.
    torch.testing.assert_close(trunk(bgrx)[..., 1:, 1:], expected[..., 1:, 1:], atol=1e-4, rtol=0)
