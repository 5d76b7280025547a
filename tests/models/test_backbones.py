"""What every backbone promises; and BAN, MCAN and SSL's UpDn against their equations, index by index."""

from itertools import product
from math import prod

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

from tests.helpers import SPEC, random_batch
from tests.methods import BACKBONES
from vqaood import registry
from vqaood.models.backbones.counter import Counter


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def build(name):
    torch.manual_seed(0)
    return registry.BACKBONES.build(BACKBONES[name], spec=SPEC).eval()


def boxed_batch(size=4):
    batch = random_batch(size)
    return batch._replace(boxes=batch.boxes.view(size, -1, 2, 2).sort(2)[0].flatten(2))


@pytest.mark.parametrize("name", BACKBONES)
def test_padding_and_the_rest_of_the_batch_change_nothing(name):
    backbone, batch = build(name), boxed_batch()
    mask = torch.arange(SPEC.regions) < torch.tensor([[5], [5], [5], [5]])
    mask[0, 3:] = False
    padded = batch._replace(
        features=batch.features * mask[..., None], boxes=batch.boxes * mask[..., None], region_mask=mask
    )
    alone = batch.map(lambda tensor: tensor[:1])._replace(token_budget=None)
    if name == "BAN":  # Its counter always weighs ten regions, padding included.
        alone = padded.map(lambda tensor: tensor[:1])
        alone = alone._replace(features=alone.features + ~mask[:1, :, None])
    else:
        alone = alone._replace(features=alone.features[:, :3], boxes=alone.boxes[:, :3])
    torch.testing.assert_close(backbone(padded).joint[:1], backbone(alone).joint)


@pytest.mark.parametrize("name", BACKBONES)
def test_what_it_returns(name):
    backbone, batch, rows = build(name), boxed_batch(), torch.tensor([1, 2, 3, 0])
    encoded = backbone(batch, objects=backbone.sees_images)
    assert (encoded.joint.shape[1], encoded.question.shape[1]) == (backbone.joint_width, backbone.question_width)
    assert not backbone.sees_images or encoded.objects.shape == (4, SPEC.regions, backbone.object_width)
    torch.testing.assert_close(backbone.encode_question(batch), encoded.question)
    torch.testing.assert_close(backbone(batch, words=backbone.word_embedding(batch.tokens)).joint, encoded.joint)

    other = backbone(batch._replace(features=batch.features[rows], boxes=batch.boxes[rows]))
    assert torch.allclose(other.question, encoded.question, 1.3e-6, 1e-5) == backbone.question_is_blind
    assert torch.equal(other.joint, encoded.joint) != backbone.sees_images
    torch.testing.assert_close(
        [part.joint for part in backbone.with_mismatches(batch, rows)], [encoded.joint, other.joint]
    )


@pytest.mark.parametrize("name", [name for name in BACKBONES if name != "QuestionOnly"])
def test_a_repeated_image_is_worked_on_once_with_the_same_result(name):
    backbone, batch = build(name), boxed_batch(6)
    batch = batch._replace(region_mask=torch.arange(5) < torch.arange(6)[:, None] + 2)
    batch = batch.with_images(torch.tensor([0, 0, 4, 4, 0, 4]))
    shared = batch._replace(distinct_images=torch.tensor([2, 0]), image_of=torch.tensor([1, 1, 0, 0, 1, 0]))
    results, work = [], []
    for each in (batch, shared):
        with FlopCounterMode(display=False) as counter:
            results.append(backbone(each, objects=True))
        work.append(counter.get_total_flops())
    torch.testing.assert_close(*results)
    assert work[1] < work[0]


def count_the_long_way(rises, scores, boxes):
    def f(number, x):
        heights = np.concatenate([[0], np.abs(rises[number]).cumsum()])
        return np.interp(x, np.linspace(0, 1, 17), heights / heights[-1])

    def distance(one, other):
        sides = [max(0, min(one[k + 2], other[k + 2]) - max(one[k], other[k])) for k in (0, 1)]
        areas = [(box[2] - box[0]) * (box[3] - box[1]) for box in (one, other)]
        return 1 - prod(sides) / (sum(areas) - prod(sides))

    kept = np.argsort(-scores)[:10]
    a, n = 1 / (1 + np.exp(-scores[kept])), range(len(kept))
    d = np.array([[distance(boxes[i], boxes[j]) for j in kept] for i in kept])
    s, t = f(0, np.outer(a, a)) * f(1, d), f(3, np.outer(a, a)) * f(4, d)
    r = [sum(f(2, 1 - abs(a[i] - a[j])) * prod(f(2, 1 - abs(t[k, i] - t[k, j])) for k in n) for j in n) for i in n]
    c = min(10, (sum(s[i, j] / r[i] / r[j] for i, j in product(n, n)) + sum(f(0, a[i] ** 2) / r[i] for i in n)) ** 0.5)
    return np.maximum(0, 1 - abs(c - np.arange(11))) * f(7, abs(f(5, a) - 0.5).mean() + abs(f(6, d) - 0.5).mean())


def test_the_counter():
    torch.manual_seed(0)
    counter, scores, boxes = Counter(), 2 * torch.randn(1, 2, 13), torch.rand(1, 13, 2, 2).sort(2)[0].flatten(2)
    apart = torch.tensor([[[0, 0, 0.1, 0.1]] * 2 + [[0.5, 0.5, 1, 1], [0.2, 0.2, 0.3, 0.3]]])
    # Three sure regions, of which two are one box, make two objects.
    assert counter(torch.tensor([[[30.0, 30, 30, -30]]]), apart)[0, 0].tolist() == pytest.approx(
        [0, 0, 1] + [0] * 8, abs=1e-5
    )
    counter.rises.normal_()
    expected = [count_the_long_way(counter.rises.numpy(), row.numpy(), boxes[0].numpy()) for row in scores[0]]
    np.testing.assert_allclose(counter(scores, boxes)[0], expected, atol=1e-4)


def test_ban():
    ban, batch = build("BAN"), boxed_batch(1)
    (v,), (tokens,) = batch.features, batch.tokens
    q = ban.gru(torch.cat([ban.word_embedding(tokens), ban.frozen_embedding(tokens)], 1))[0]
    scores = torch.einsum(
        "gk,ik,jk->gij", ban.attention.glimpses.weight, ban.attention.regions(v), ban.attention.words(q)
    )
    for glimpse, s in zip(ban.glimpses, scores + ban.attention.glimpses.bias[:, None, None], strict=True):
        f = torch.einsum("ij,ik,jk->k", s.exp() / s.exp().sum(), glimpse.regions(v), glimpse.words(q))
        count = count_the_long_way(ban.counter.rises.numpy(), s.amax(1).numpy(), batch.boxes[0].numpy())
        q = q + glimpse.out(f) + glimpse.count(torch.tensor(count).float())
    torch.testing.assert_close(ban(batch).joint[0], q.sum(0), atol=1e-4, rtol=1e-4)
    assert not ban.frozen_embedding.weight.requires_grad


def test_mcan():
    def norm(module, x):
        return module.weight * (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + 1e-6) + module.bias

    def attend(module, x, memory):
        weights = zip(module.qkv.weight.chunk(3), module.qkv.bias.chunk(3), (x, memory, memory), strict=True)
        heads = zip(*(F.linear(rows, weight, bias).chunk(2, 1) for weight, bias, rows in weights), strict=True)
        return norm(module.norm, x + module.out(torch.cat([(q @ k.T / 2).softmax(1) @ v for q, k, v in heads], 1)))

    def feed(module, x):
        return norm(module.norm, x + module.down(module.up(x).relu()))

    def pool(module, x):
        return module.out((module.score(x).softmax(0) * x).sum(0))

    mcan, batch = build("MCAN"), random_batch(1)
    (encoder,), (decoder,) = mcan.encoder, mcan.decoder
    x, y = mcan.lstm(mcan.word_embedding(batch.tokens[batch.tokens != 0]))[0], mcan.feature_input(batch.features[0])
    x = feed(encoder.feed_forward, attend(encoder.attention, x, x))
    y = feed(decoder.feed_forward, attend(decoder.guided, attend(decoder.attention, y, y), x))
    expected = norm(mcan.norm, pool(mcan.question_pooling, x) + pool(mcan.image_pooling, y))
    torch.testing.assert_close(mcan(batch).joint[0], expected)
    assert mcan(batch._replace(tokens=0 * batch.tokens)).joint.isfinite().all()


def test_the_two_heads_weights_are_added():
    updn, batch = build("TwoHeadUpDn"), random_batch(1)
    v, q = batch.features[0], updn.gru(updn.word_embedding(batch.tokens[0]))[0][-1]
    weights = sum(head.score(head.mix(head.regions(v) * head.question(q))).softmax(0) for head in updn.heads)
    assert weights.sum().item() == pytest.approx(2)
    torch.testing.assert_close(updn(batch).joint[0], updn.joint_question(q) * updn.joint_image((weights * v).sum(0)))
