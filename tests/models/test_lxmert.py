import pickle

import pytest
import torch
import transformers

from tests.helpers import SPEC, TINY_LXMERT, RunsCode, random_batch, write_json
from vqaood.errors import UserError
from vqaood.models.pretrained.lxmert_weights import pretraining_spelling
from vqaood.models.vqa_model import VQAModel
from vqaood.structures import DataSpec

SIZES = dict(vocab_size=30, hidden_size=16, num_attention_heads=2, intermediate_size=64)


def randomized(model):
    """Biases and norms too, which start at values that would hide a mix-up."""
    torch.manual_seed(0)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return model.eval()


@pytest.fixture(scope="module")
def published():
    config = transformers.LxmertConfig(**SIZES, l_layers=2, r_layers=1, x_layers=2, visual_feat_dim=12, num_qa_labels=3)
    return randomized(transformers.LxmertForQuestionAnswering(config))


def started_from(source, spec=SPEC, **settings):
    model = VQAModel(spec, TINY_LXMERT | {"pretrained": str(source)} | settings).eval()
    return model, model.load_pretrained()


@pytest.mark.parametrize("masked_regions", [False, True])
@pytest.mark.parametrize("packed", [False, True])
def test_outputs_equal_transformers(published, tmp_path, packed, masked_regions):
    published.lxmert.save_pretrained(tmp_path)
    model, report = started_from(tmp_path)
    assert (report["kind"], "it holds none" in report["loaded"]) == ("LXMERT", True)

    batch = random_batch()
    mask = torch.arange(5) < torch.tensor([[5], [2], [3], [1]]) if masked_regions else None
    batch = batch._replace(token_budget=batch.token_budget if packed else None, region_mask=mask)
    theirs = published.lxmert(batch.tokens, batch.features, batch.boxes, batch.tokens != 0, mask)
    ours = model.backbone(batch, objects=True)
    torch.testing.assert_close(ours.joint, theirs.pooled_output)
    torch.testing.assert_close(ours.objects, theirs.vision_output)
    torch.testing.assert_close(model.backbone(batch).joint, theirs.pooled_output)


@pytest.mark.parametrize(
    ("encoder", "head"),
    [("lxmert.", "answer_head."), ("module.bert.", "module.answer_head."), ("lxrt_encoder.model.bert.", "")],
)
def test_the_authors_file_brings_its_answer_rows(published, tmp_path, encoder, head):
    state = {
        name.replace("lxmert.", encoder).replace("answer_head.", head): value
        for name, value in published.state_dict().items()
    }
    torch.save(state | {"cls.predictions.bias": torch.zeros(30)}, tmp_path / "model_LXRT.pth")
    listed = write_json(tmp_path / "all_ans.json", [{"ans": answer, "dsets": []} for answer in ("2", "gray", "dog")])
    spec = DataSpec(["The dog.", "unheard of", "two", "grey"], SPEC.vocabulary, 0, 5, 12)
    model, report = started_from(tmp_path / "model_LXRT.pth", spec, pretrained_answers=str(listed))

    batch = random_batch()
    theirs = published(batch.tokens, batch.features, batch.boxes, batch.tokens != 0).question_answering_score
    torch.testing.assert_close(model.predict(batch)[""], theirs[:, [2, 0, 0, 1]] * torch.tensor([1, 0, 1, 1]))
    assert "rows for 3 of 4 answers" in report["loaded"]


def test_pretraining_spelling():
    assert [pretraining_spelling(text) for text in ("A Cat.", "the ten", "another", "")] == ["cat", "10", "another", ""]


def test_bert_start(tmp_path):
    bert = randomized(transformers.BertModel(transformers.BertConfig(**SIZES, num_hidden_layers=3)))
    bert.save_pretrained(tmp_path)
    model, report = started_from(tmp_path)
    batch = random_batch()
    second_layer = bert(batch.tokens, batch.tokens != 0, output_hidden_states=True).hidden_states[2]
    torch.testing.assert_close(model.backbone(batch).question, second_layer[:, 0])
    assert torch.equal(model.backbone.pooler.weight, bert.pooler.dense.weight)
    assert report["kind"] == "BERT"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cross_layers": 3}, "missing"),
        ({"language_layers": 1}, "not in the model"),
        ({"feed_forward": 32}, "of another shape"),
        ({"heads": 4}, "trained with 2 heads"),
    ],
)
def test_loading_is_strict(published, tmp_path, settings, message):
    published.lxmert.save_pretrained(tmp_path)
    with pytest.raises(UserError, match=message):
        started_from(tmp_path, **settings)


def test_a_weights_file_cannot_run_code(tmp_path):
    (tmp_path / "weights.pth").write_bytes(pickle.dumps(RunsCode(tmp_path / "ran"), protocol=2))
    with pytest.raises(UserError, match="could run code"):
        started_from(tmp_path / "weights.pth")
    assert not (tmp_path / "ran").exists()
