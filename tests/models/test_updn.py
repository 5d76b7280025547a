import pytest
import torch

from tests.helpers import SPEC, random_batch, write_lines
from vqaood.errors import UserError
from vqaood.models.vqa_model import VQAModel
from vqaood.structures import DataSpec


def updn(spec=SPEC, **settings):
    return VQAModel(spec, dict(type="UpDn", width=8, word_width=3, **settings)).eval()


def test_padded_regions_change_nothing():
    model, batch = updn(), random_batch()
    padded = batch._replace(region_mask=(torch.arange(5) < 3).expand(4, 5))
    torch.testing.assert_close(model.predict(padded), model.predict(batch._replace(features=batch.features[:, :3])))


def test_sharing_the_padding_changes_neither_outputs_nor_gradients():
    model = updn()
    model.backbone.word_embedding.weight.data[0] = 1  # A converted checkpoint's padding row need not be 0.
    batch = random_batch(size=6)
    batch = batch._replace(tokens=batch.tokens.flip(1))
    batch.tokens[0], batch.tokens[1], batch.tokens[2, -2] = 0, 5, 0  # Empty, full, and with an unseen word.
    results = []
    by_torch = model.backbone.gru(model.backbone.word_embedding(batch.tokens))[0][:, -1]
    for question in (by_torch, *(model.backbone(batch._replace(free_shapes=free)).question for free in (False, True))):
        inputs = [model.backbone.word_embedding.weight, *model.backbone.gru.parameters()]
        results.append([question, *torch.autograd.grad((question * torch.arange(6)[:, None]).square().sum(), inputs)])
    torch.testing.assert_close(results[1:], results[:1] * 2)


def test_given_word_vectors_leave_the_padding_alone_whether_or_not_it_is_shared():
    backbone, batch = updn().backbone, random_batch(size=6)
    batch = batch._replace(tokens=batch.tokens.flip(1))
    words = torch.randn(*batch.tokens.shape, 3, requires_grad=True)
    assert (batch.tokens == 0).any()
    by_torch = backbone.gru(words * (batch.tokens != 0)[..., None])[0][:, -1]
    ours = (backbone(batch._replace(free_shapes=free), words=words).question for free in (False, True))
    results = [
        [question, *torch.autograd.grad(question.square().sum(), [words, *backbone.gru.parameters()])]
        for question in (by_torch, *ours)
    ]
    torch.testing.assert_close(results[1:], results[:1] * 2)


def test_glove(tmp_path):
    lines = ["4 3", "cat 0.1 -0.2 0.3", "cat . . 9.0 9.0 9.0", "other 1.0 1.0 1.0", "4 4.0 5.0 6.0"]
    spec = DataSpec(["a"], ["4", "cat", "rare", "[PAD]"], 3, 5, 12)
    model = updn(spec, glove=str(write_lines(tmp_path / "glove.txt", lines, end="\r\n")))
    assert model.load_pretrained()["loaded"] == "vectors for 2 of 3 words"
    expected = torch.tensor([[4, 5, 6], [0.1, -0.2, 0.3], [0, 0, 0], [0, 0, 0]])
    torch.testing.assert_close(model.backbone.word_embedding.weight.data, expected)


@pytest.mark.parametrize("line", ["1 0.1 0.2", "1 0.1 0.2 0.3 0.4 0.5"])
def test_glove_of_another_width_is_refused(tmp_path, line):
    with pytest.raises(UserError, match="line 1: expected a word and 3 numbers"):
        updn(glove=str(write_lines(tmp_path / "glove.txt", [line]))).load_pretrained()


@pytest.mark.parametrize("second_order", [False, True])
def test_the_gru_has_torchs_gradients_after_an_earlier_backward_pass(second_order):
    gru, words = updn().backbone.gru, torch.randn(4, 5, 3, requires_grad=True)
    results, everything = [], [words, *gru.parameters()]
    for states in (gru(words)[0].unbind(1), gru.states(words)):
        inputs = everything if second_order else words
        slopes = torch.autograd.grad(states[-1].sum(), inputs, retain_graph=True, create_graph=second_order)
        loss = states[2].square().sum() + sum(slope.square().sum() for slope in slopes)
        results.append(torch.autograd.grad(loss, everything))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize(
    "edit",
    [
        lambda backbone, batch: batch._replace(tokens=batch.tokens.flip(0)),
        lambda backbone, batch: batch._replace(features=batch.features.flip(0)),
        lambda backbone, batch: backbone.blanking(batch, torch.eye(4, 5, dtype=torch.bool)),
        lambda backbone, batch: backbone.blanking(batch.with_images(torch.tensor([1, 0, 3, 2])), torch.eye(4, 5) > 0),
        lambda backbone, batch: backbone.seeing_only(batch, ~torch.eye(4, 5, dtype=torch.bool)),
    ],
)
def test_sharing_work_between_passes_changes_neither_outputs_nor_gradients(edit):
    backbone, batch, results = updn().backbone, random_batch(), []
    for start in (batch, backbone.for_several_passes(batch)):
        joint = backbone(start).joint * backbone(edit(backbone, start)).joint
        results.append([joint, *torch.autograd.grad(joint.sum(), list(backbone.parameters()))])
    torch.testing.assert_close(*results, atol=1e-9, rtol=1e-4)
