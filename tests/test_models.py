import json

import cv2
import numpy as np
import pytest
import timm
import torch
import torchvision

from sdk import InputError
from train.cost import describe_recipe
from train.losses import cue_loss, focal_loss
from train.models.backbones import Backbone
from train.models.baselines import BilinearPooling, CompactBilinearPooling, mean_score_logit
from train.models.colour import ColourStreams
from train.models.factory import build_model
from train.models.fbc import FactorizedBilinearCoding, normalise
from train.models.megc import enrich
from train.models.trunks import MobileTrunk
from train.recipes import CUES, load_recipe


def rooted_and_unit(z):
    # The plain root has no gradient at 0, where shrinkage passes none on anyway.
    rooted = z.sign() * torch.where(z == 0, 1, z.abs()).sqrt()
    return rooted / rooted.norm()


def fbc_by_the_equations(layer, x, y, rank, sparsity, pooling):
    """One location at a time, with P written out and shrinkage before the pooling."""
    u, v = layer.u.weight[:, :, 0, 0].T, layer.v.weight[:, :, 0, 0].T
    p = torch.kron(torch.eye(u.shape[1] // rank), torch.ones(1, rank)).double()
    codes = []
    for x_v, y_v in zip(x.flatten(1).T, y.flatten(1).T, strict=True):
        raw = p @ ((u.T @ x_v + layer.u.bias) * (v.T @ y_v + layer.v.bias))
        codes.append(raw.sign() * (raw.abs() - sparsity / 2).clamp(min=0))
    return rooted_and_unit(
        torch.stack(codes).amax(0) if pooling == "max" else sum(codes) / len(codes)
    )


@pytest.mark.parametrize("pooling", ["max", "mean"])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("rank", "height", "width"), [(1, 3, 2), (3, 2, 2), (2, 1, 1)])
@pytest.mark.parametrize(("epsilon", "tolerance"), [(1e-6, 2e-2), (1e-30, 1e-10)])
def test_fbc_matches_the_equations_and_their_gradients(
    rank, height, width, tied, pooling, epsilon, tolerance, monkeypatch
):
    # The ε under the root is the only departure, so without it the two agree to rounding.
    monkeypatch.setattr("train.models.fbc._ROOT_EPSILON", epsilon)
    torch.manual_seed(rank)
    layer = FactorizedBilinearCoding(
        5, atoms=7, rank=rank, sparsity=0.3, tied=tied, pooling=pooling
    ).double()
    x, y = (torch.randn(1, 5, height, width).double().requires_grad_() for _ in range(2))
    direction, inputs = torch.randn(7).double(), [x, y, *layer.parameters()]

    found, expected = layer(x, y)[0], fbc_by_the_equations(layer, x[0], y[0], rank, 0.3, pooling)

    torch.testing.assert_close(found, expected, atol=tolerance / 100, rtol=0)
    gradients = (torch.autograd.grad(code @ direction, inputs) for code in (found, expected))
    torch.testing.assert_close(*gradients, atol=tolerance / 100, rtol=tolerance)


@pytest.mark.parametrize(
    ("preset", "tied", "parameters", "operations"),
    [
        ("mc-fbc-vgg16", False, 16_820_034, 31.13e9),
        ("mc-fbc-vgg16", True, 15_769_410, 31.13e9),
        ("mc-fbc-resnet50", False, 31_904_834, 8.63e9),
        ("mc-fbc-resnet50", True, 27_708_482, 8.63e9),
    ],
)
@pytest.mark.parametrize("library", ["timm", "torchvision"])
def test_the_sizes_are_those_of_table_v(preset, tied, parameters, operations, library):
    trunk = {"trunk": f"torchvision:{preset[7:]}"} if library == "torchvision" else {}

    cost = describe_recipe(load_recipe(preset, {"tied": tied, **trunk}))

    assert cost["parameters"] == parameters
    assert cost["multiply_accumulates"] == pytest.approx(operations, rel=0.02)


def test_inspect_counts_a_recipe_offline(cli):
    done = cli(
        "inspect", "mc-fbc-vgg16", "--set", "tied=true", "--json", env={"HF_HUB_OFFLINE": "1"}
    )

    assert json.loads(done.stdout)["parameters"] == 15_769_410


@pytest.mark.parametrize(
    ("name", "channels"),
    [
        ("resnet18", 512),
        ("convnext_atto", 320),
        ("vit_tiny_patch16_224", 192),
        ("torchvision:mobilenet_v2", 1280),
        ("torchvision:shufflenet_v2_x0_5", 1024),
        ("torchvision:regnet_y_400mf", 440),
    ],
)
def test_other_trunks_give_their_last_map(name, channels):
    one, two = (
        describe_recipe(load_recipe("mc-fbc-resnet50", {"trunk": name, "size_px": 64, "atoms": k}))
        for k in (1, 2)
    )

    # An atom is a biased column of U and of V, and a weight for each class.
    assert two["parameters"] - one["parameters"] == 2 * (channels + 1) + 2


def test_a_torchvision_trunk_computes_what_torchvision_does():
    torch.manual_seed(0)
    reference = torchvision.models.squeezenet1_1().features.eval()
    torch.manual_seed(0)
    trunk = Backbone("torchvision:squeezenet1_1", stride=32, size_px=64, pretrained=False).eval()
    pictures = torch.randn(1, 3, 64, 64)

    torch.testing.assert_close(trunk(pictures)[0], reference(pictures))


@pytest.mark.parametrize("name", ["no_such_net", "torchvision:no_such_net", "torchvision:vit_b_32"])
def test_an_unusable_trunk_is_named(name):
    with torch.device("meta"), pytest.raises(InputError, match=name.split(":")[-1]):
        Backbone(name, stride=32, size_px=64, pretrained=False)


@pytest.mark.parametrize(
    ("space", "code", "order"),
    [
        ("rgb", cv2.COLOR_BGR2RGB, [0, 1, 2]),
        ("ycbcr", cv2.COLOR_BGR2YCrCb, [0, 2, 1]),
        ("yuv", cv2.COLOR_BGR2YUV, [0, 1, 2]),
        ("hsv", cv2.COLOR_BGR2HSV, [0, 1, 2]),
    ],
)
def test_colour_layers_agree_with_opencv(space, code, order):
    bgrx = np.random.default_rng(0).choice(np.uint8([0, 1, 60, 128, 200, 255]), (1, 40, 40, 4))
    expected = cv2.cvtColor(bgrx[0, ..., :3] / np.float32(255), code)[..., order]
    expected[..., 0] /= 360 if space == "hsv" else 1

    [found] = ColourStreams([space], mean=[0.0] * 3, deviation=[1.0] * 3)(torch.from_numpy(bgrx))

    # Bytes centre their chroma on 128/255, and OpenCV's floats on a half.
    assert found[0].permute(1, 2, 0).numpy() == pytest.approx(expected.clip(0, 1), abs=0.0025)


def test_the_bilinear_baselines_match_their_definitions():
    torch.manual_seed(0)
    x, y = torch.randn(2, 1, 6, 2, 3)
    compact = CompactBilinearPooling(6, 8)
    outer, convolved = 0, 0
    for x_v, y_v in zip(x[0].flatten(1).T, y[0].flatten(1).T, strict=True):
        outer += torch.outer(x_v, y_v).flatten()
        sketches = [
            torch.zeros(8).index_add(0, compact.bins[n], compact.signs[n] * vector)
            for n, vector in enumerate((x_v, y_v))
        ]
        convolved += torch.fft.ifft(torch.fft.fft(sketches[0]) * torch.fft.fft(sketches[1])).real

    for pool, expected in ((BilinearPooling(), outer), (compact, convolved)):
        torch.testing.assert_close(pool(x, y)[0], rooted_and_unit(expected), atol=1e-3, rtol=0)


def test_mean_score_fusion_averages_probabilities_and_stays_finite():
    logits = torch.tensor([[2.0, -1.0, 300.0, -300.0], [0.5, 3.0, 200.0, -200.0]])

    fused = mean_score_logit(logits)

    torch.testing.assert_close(fused.sigmoid(), logits.sigmoid().mean(0))
    assert fused.isfinite().all()


@pytest.mark.parametrize("cues", [list(CUES), ["moire"], []])
def test_megc_paints_a_map_for_each_cue_that_is_on(cues):
    with torch.device("meta"):
        model = build_model(load_recipe("megc", {"cues": cues}), pretrained=False)
        stages = model.trunk(torch.zeros(2, 6, 256, 256))
        logits, maps = model(torch.zeros(2, 256, 256, 4, dtype=torch.uint8))

    assert [stage.shape[2] for stage in stages] == [64, 32, 16, 8] and logits.shape == (2,)
    assert {cue: found.shape for cue, found in maps.items()} == dict.fromkeys(cues, (2, 32, 32))


def test_enrichment_takes_the_spoof_features_from_depth():
    features = dict(zip(CUES, torch.tensor([100.0, 1, 2, 4]), strict=True))

    assert enrich(features) == 93
    assert enrich({"moire": features["moire"]}) == -2


def test_a_masked_cue_adds_nothing_but_stays_in_the_batch():
    maps = torch.full((2, 32, 32), 0.5, requires_grad=True)
    targets = torch.stack([torch.zeros(32, 32), torch.full((32, 32), torch.nan)])

    loss = cue_loss(maps, targets)
    loss.backward()

    assert loss.item() == 1024 * 0.25 / 2
    assert maps.grad[0].all() and not maps.grad[1].any()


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
