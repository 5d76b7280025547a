"""What the two baselines share: transformers' LXMERT under our heads and losses, and a plain loop."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.timing import Finished, Stopwatch
from vqaood.engine.building import build_dataset, data_spec
from vqaood.models.backbones import Backbone
from vqaood.models.backbones.recurrent import GRUBackbone
from vqaood.models.heads import LXMERTClassifier
from vqaood.models.schemes import XGGM, Update
from vqaood.models.vqa_model import VQAModel
from vqaood.registry import BACKBONES, TOKENIZERS
from vqaood.structures import HEADLINE, Batch, DataSpec, Encoded, TrainingData
from vqaood.structures.labels import sparse_labels


@BACKBONES.register_module()
class TransformersLXMERT(Backbone):
    def __init__(self, spec: DataSpec, pretrained: None = None) -> None:
        from transformers import LxmertConfig, LxmertModel

        super().__init__()
        self.model = LxmertModel(LxmertConfig(vocab_size=len(spec.vocabulary)))
        self.word_embedding = self.model.embeddings.word_embeddings
        self.joint_width = self.object_width = self.question_width = self.model.config.hidden_size

    def forward(self, batch: Batch, objects: bool = False, words: Tensor | None = None) -> Encoded:
        text = {"input_ids": batch.tokens} if words is None else {"inputs_embeds": words}
        output = self.model(
            **text, visual_feats=batch.features, visual_pos=batch.boxes, attention_mask=batch.tokens != 0
        )
        # No timed method reads the question vector.
        return Encoded(output.pooled_output, output.vision_output, output.pooled_output)

    def build_classifier(self, answers: int) -> nn.Module:
        return LXMERTClassifier(self.joint_width, answers)


class Baseline:
    """A config's model and questions, with none of our engine."""

    def __init__(self, config: dict[str, Any], device: torch.device, trains: bool) -> None:
        splits = ["train" if trains else "test"]
        self.dataset, tokenizer = build_dataset(config), TOKENIZERS.build(config["tokenizer"])
        spec, self.questions = data_spec(self.dataset, tokenizer, self.dataset.training()), self.dataset.subset(splits)
        self.is_lxmert = config["model"]["backbone"]["type"] == "LXMERT"
        if self.is_lxmert:
            config["model"]["backbone"]["type"] = TransformersLXMERT.__name__
        self.model = VQAModel(spec, **config["model"])
        for part in self.model.parts():
            part.fit(TrainingData(self.questions, spec.answers))
        for module in self.model.modules():
            if isinstance(module, nn.Dropout):
                module.forward = partial(nn.Dropout.forward, module)  # type: ignore[method-assign]
        if isinstance(backbone := self.model.backbone, GRUBackbone):  # torch's own GRU, which is cuDNN's on a GPU.
            backbone.gru.states = lambda words: backbone.gru(words)[0].transpose(0, 1)  # type: ignore[method-assign]
        self.model.to(device)
        self.batch_size = config["train_dataloader"]["batch_size"]
        self.clip_norm = config["optim_wrapper"].get("clip_norm")
        self.is_adamax = config["optim_wrapper"]["optimizer"]["type"] == "Adamax"

        self.images = self.dataset.image_rows[self.dataset.rows(splits)]
        ids, scores, votes = map(torch.from_numpy, sparse_labels(self.questions, spec.answers))
        self.columns = {
            "tokens": torch.from_numpy(tokenizer(self.questions.texts.values(), spec.vocabulary).ids).long(),
            "target": torch.zeros(len(ids), len(spec.answers)).scatter_add_(1, ids, scores),
            "voted_answers": ids,
            "votes": votes,
            "question_type": torch.from_numpy(self.questions.question_types.codes).long(),
        }

    def total_loss(self, batch: Batch, update: Update) -> Tensor:
        return torch.stack(list(self.model(batch, update).values())).sum()

    def choose(self, batch: Batch) -> Tensor:
        return self.model.predict(batch)[HEADLINE].argmax(1)

    def train(
        self,
        batches: Iterable[Batch],
        total_loss: Callable[[Batch, Update], Tensor],
        new_optimizer: Callable[[list[nn.Parameter]], Any],
        stopwatch: Stopwatch,
        scaler: torch.amp.GradScaler,
    ) -> None:
        rng, model = np.random.default_rng(0), self.model
        owned = {
            name: list(weights) for name, weights in model.scheme.optimized(model.backbone, model.objective).items()
        }
        optimizers = {name: new_optimizer(weights) for name, weights in owned.items()}
        with suppress(Finished):
            for batch in batches:
                if isinstance(scheme := self.model.scheme, XGGM):
                    scheme.branch = "relation" if rng.random() < scheme.eta else "node"
                for update in scheme.updates():
                    optimizer = optimizers[update.optimizer]
                    optimizer.zero_grad()
                    scaler.scale(total_loss(batch, update)).backward()
                    scaler.unscale_(optimizer)
                    if self.clip_norm:
                        nn.utils.clip_grad_norm_(owned[update.optimizer], self.clip_norm)
                    scaler.step(optimizer)
                    scaler.update()
                stopwatch.tick()

    def predict(self, batches: Iterable[Batch], choose: Callable[[Batch], Tensor], stopwatch: Stopwatch) -> None:
        self.model.eval()
        with suppress(Finished), torch.no_grad():
            for batch in batches:
                choose(batch)
                stopwatch.tick()
