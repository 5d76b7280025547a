"""The pretrained backbones against transformers' own forward pass and generation."""

from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

from tests.tiny_models import FAMILIES
from vqaood.datasets.batches import Images, Inputs
from vqaood.datasets.placement import Destination
from vqaood.engine.building import build_tokenizer
from vqaood.engine.executor import Executor
from vqaood.io.base_models import open_base_model
from vqaood.models.backbones import decoder_vlm
from vqaood.models.heads.word_head import WordHead
from vqaood.models.vqa_model import build_model
from vqaood.preparation.extraction.towers import TowerExtractor
from vqaood.structures import DataSpec
from vqaood.structures.questions import Column

TEXTS = ["What colour is it?", "Is it red?", "Why?", "Who took it? Is it green. Is it blue?", "Is it a left lung?"]
SEEN = np.array([1, 0, 1, 2, 1])
ANSWERS = ["red", "green", "left", "left lung", "left right"]


class Case:
    def __init__(self, folder, **settings):
        self.base = base = open_base_model(folder)
        self.pictures = [
            np.random.default_rng(n).integers(255, size=(20, 14 + 5 * n, 3), dtype=np.uint8) for n in range(3)
        ]
        features = TowerExtractor(base, {}, torch.device("cpu"))(self.pictures)
        model = {"backbone": {"type": base.family.backbone, "pretrained": folder, **settings}}
        self.tokenizer = build_tokenizer({"model": model, "tokenizer": {"type": "BaseModelTokenizer"}})
        vocabulary = self.tokenizer.make_vocabulary([])
        sizes = (*features.shape[1:], self.tokenizer.length_for(TEXTS, vocabulary))
        self.spec = DataSpec(ANSWERS, vocabulary, vocabulary.index(self.tokenizer.pad_token), *sizes, base.identity())
        self.model = build_model(model, self.spec).eval()
        self.model.load_pretrained()
        self.images = Images({"features": features}, np.full(3, features.shape[1]), SEEN)

    def batch(self, device):
        inputs = Inputs(
            Column.of(TEXTS), self.images, self.tokenizer, self.spec, Destination(device, torch.float32, "device")
        )
        return next(inputs.batches(np.arange(len(TEXTS)), 8))

    def theirs(self):
        """transformers' model, and its inputs for each question."""
        base = self.base
        for text, image in zip(TEXTS, SEEN, strict=True):
            text = base.text_around(base.family.prompt.replace("{question}", text))
            inputs = base.processor(
                text=text,
                images=Image.fromarray(self.pictures[image]),
                return_tensors="pt",
                **base.family.image_options,
            )
            yield {name: value for name, value in inputs.items() if name != "labels"}


@pytest.fixture(scope="module", params=FAMILIES)
def case(request, tiny_model):
    return Case(tiny_model(request.param))


@pytest.mark.parametrize("path", ["plain", "fast", "fixed shapes", "unshared"])
def test_the_first_tokens_logits_are_transformers_own(case, world, path, monkeypatch):
    monkeypatch.setattr(decoder_vlm, "_TOKENS_AT_ONCE", 60)
    theirs, expected = case.base.load().eval(), []
    for inputs in case.theirs():
        with torch.no_grad():
            if case.base.family.backbone == "BLIP":
                states = theirs.text_encoder(
                    inputs["input_ids"], encoder_hidden_states=theirs.vision_model(inputs["pixel_values"])[0]
                )[0]
                start = torch.tensor([[theirs.config.text_config.bos_token_id]])
                expected.append(theirs.text_decoder(start, encoder_hidden_states=states).logits[0, -1])
            else:
                expected.append(theirs(**inputs).logits[0, -1])
    executor, batch = Executor(case.model, world, precision="float32"), case.batch(world.device)
    executor.free_shapes &= path == "fast"
    batch = (
        batch._replace(token_budget=None)
        if path == "plain"
        else batch.with_features(batch.features)
        if path == "unshared"
        else batch
    )
    with torch.no_grad():
        found = case.model.backbone._words[0].cpu()(executor.infer(case.model.backbone, batch).joint.cpu())
    torch.testing.assert_close(found, torch.stack(expected), atol=2e-4, rtol=1e-4)
    assert found.std(0).max() > 0.1


def test_it_writes_what_transformers_generates(case, world):
    theirs, tokenizer = case.base.load().eval(), case.base.processor.tokenizer
    expected = []
    for inputs in case.theirs():
        written = theirs.generate(**inputs, max_new_tokens=4, do_sample=False)[0]
        start = 1 if case.base.family.backbone == "BLIP" else inputs["input_ids"].shape[1]
        expected.append(tokenizer.decode(written[start:], skip_special_tokens=True))
    executor = Executor(case.model, world, precision="float32")
    answers, chances = executor.infer(partial(case.model.backbone.generate, most_tokens=4), case.batch(world.device))
    assert answers == expected and all(0 < chance <= 1 for chance in chances)


def test_the_head_starts_as_the_word_head_and_tells_answers_apart(case):
    joint, words = torch.randn(6, 16), case.model.backbone._words[0].cpu().float()
    logits = case.model.objective.classifier.cpu()(joint).sigmoid().log()
    red, green = words(joint)[:, [case.spec.vocabulary.index(word) for word in ANSWERS[:2]]].T
    torch.testing.assert_close(logits[:, 0] - logits[:, 1], red - green, atol=1e-4, rtol=1e-4)
    assert (logits[:, 2] > logits[:, 3]).all() and (logits[:, 3] != logits[:, 4]).all()


def test_a_certain_answer_keeps_its_digits():
    head = WordHead(1, 3)
    head.weight.data = torch.tensor([[40.0], [0], [0]])
    logits = head(torch.ones(1, 1))
    torch.testing.assert_close(logits, torch.tensor([[40 - np.log(2), -40, -40]]).float())
    assert torch.autograd.grad(logits.sum(), head.weight)[0].isfinite().all()


def test_a_question_stays_text_and_a_long_one_keeps_its_prompt(case):
    tokens = case.tokenizer(["Is it <image> [SEP] </s>?", "why " * 400], case.spec.vocabulary)
    plain = case.tokenizer(["why"], case.spec.vocabulary).ids[0].tolist()
    special = set(case.base.processor.tokenizer.all_special_ids) - {0, 1}
    assert [each for each in tokens.ids[0].tolist() if each in special] == [each for each in plain if each in special]
    closing = case.tokenizer.closing
    assert (
        tokens.cut.tolist() == [False, True]
        and tokens.ids[1, 256 - closing :].tolist()
        == [each for each in plain if each][len([each for each in plain if each]) - closing :]
    )


@pytest.mark.parametrize("family", ["blip", "llava"])
def test_the_state_holds_only_what_trains(tiny_model, family):
    states = {
        tuning: Case(tiny_model(family), tuning=tuning).model.backbone.state_dict()
        for tuning in ("head", "lora", "all")
    }
    assert not states["head"] and states["lora"] and all("lora_" in name for name in states["lora"])
    assert any("layer" in name for name in states["all"]) and not any("vision" in name for name in states["all"])
