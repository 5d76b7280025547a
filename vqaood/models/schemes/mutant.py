"""MUTANT's pairs and answer projection (Gokhale et al., EMNLP 2020). `TypeExposure` is its other half."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vqaood.errors import UserError
from vqaood.models.backbones import Backbone
from vqaood.models.hints import build_hints
from vqaood.models.hints.base import WHERE_FROM
from vqaood.models.layers import cosines, head
from vqaood.models.mutants import negated, published_mutants
from vqaood.models.objectives import Objective
from vqaood.models.pretrained.glove import phrase_vectors
from vqaood.models.schemes.base import Scheme, Update
from vqaood.models.schemes.gs import relevant
from vqaood.models.sensitivity import best_answer, mean_over
from vqaood.registry import SCHEMES, NonNegative, Settings
from vqaood.structures import Batch, DataSpec, Encoded, Losses, TrainingData
from vqaood.structures.questions import Questions

_VECTOR_WIDTH = 300


@SCHEMES.register_module()
class MUTANT(Scheme):
    """Each question has a mutant (′), from the file `mutants` or from our stand-in edits. u and p_a are projections
    of the joint vector and of answer a's vector, which is GloVe's, or without `glove` a fixed random one:

        loss = the objective's on both + w · (NCE + NCE′ + |cos(u, u′) − cos(p_a*, p_a*′)|),    NCE = CE(cos(u, p), a*)

    w is `projection_weight`, by default the number of answers. `mutant_weight` scales the mutant's own loss.
    """

    needs_images = True
    passes_held, writes_words = 2, ("not",)
    answer_vectors: Tensor
    blanks: Tensor

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        mutants: str | None = None,
        hints: Settings | None = None,
        glove: str | None = None,
        projection_weight: NonNegative | None = None,
        mutant_weight: NonNegative = 1.0,
    ) -> None:
        super().__init__(backbone, spec)
        if mutants and hints:
            raise UserError("MUTANT's hints are for its stand-in edits, so they do not go with a file of mutants.")
        self.mutants, self.glove, self.mutant_weight, width = mutants, glove, mutant_weight, backbone.joint_width
        self.hints = None if mutants else build_hints(hints, optional=True)
        self.projection_weight = len(spec.answers) if projection_weight is None else projection_weight
        self.of_joint, self.of_answer = head(width, 2 * width, _VECTOR_WIDTH), head(_VECTOR_WIDTH, width, _VECTOR_WIDTH)
        self._can_negate = any(token.strip("Ġ▁") == "not" for token in spec.vocabulary)
        for name in ("answer_vectors", "blanks"):
            self.register_buffer(name, torch.empty(0), persistent=False)

    def twins(self, data: TrainingData) -> Questions:
        """Also fits what depends on them."""
        random = (
            np.random.default_rng(0).standard_normal((len(data.answers), _VECTOR_WIDTH), np.float32)
            / _VECTOR_WIDTH**0.5
        )
        vectors = phrase_vectors(data.answers, Path(self.glove), _VECTOR_WIDTH) if self.glove else random
        self.answer_vectors = torch.from_numpy(vectors).to(self.answer_vectors.device)
        if self.hints is None:
            return published_mutants(Path(str(self.mutants)), data.questions)
        hinted = self.hints.table.any(1).cpu().numpy() if self.hints.are_given else np.zeros(len(data.questions), bool)
        twins, blanked = negated(data.questions, hinted, self._can_negate)
        if not blanked.any() and twins.texts.values() == data.questions.texts.values():
            raise UserError(
                "MUTANT's stand-in edits change none of the questions: none has hints, and none is a yes/no question "
                f"in English. {WHERE_FROM} Or give a file of model.scheme.mutants."
            )
        self.blanks = torch.from_numpy(blanked).to(self.blanks.device)
        return twins

    def updates(self) -> list[Update]:
        return [Update("paired", self.losses)]

    def losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        batch = backbone.for_several_passes(batch)
        twin = batch.twin()
        if self.hints is not None and self.hints.are_given:
            removed = relevant(self.hints(batch)) & self.blanks[batch.rows, None]
            twin = backbone.blanking(twin, removed)
        pair, answers = [backbone(each) for each in (batch, twin)], self.of_answer(self.answer_vectors)
        # The heads hold most of the weights, so the two go through them together.
        both = Encoded(torch.cat([each.joint for each in pair]), None, torch.cat([each.question for each in pair]))
        joints, logits = self.of_joint(both.joint).float().chunk(2), objective.logits(both).chunk(2)
        right = [best_answer(each) for each in (batch, twin)]
        contrast = sum(
            F.cross_entropy(cosines(joint, answers), mask) for joint, mask in zip(joints, right, strict=True)
        )
        alike = F.cosine_similarity(*(answers.float().index_select(0, mask.argmax(1)) for mask in right))
        pairwise = mean_over((F.cosine_similarity(*joints) - alike).abs(), right[0].any(1) & right[1].any(1))
        mutant = torch.stack([*objective.loss(logits[1], pair[1], twin).values()]).sum()
        return objective.loss(logits[0], pair[0], batch) | {
            "mutant": self.mutant_weight * mutant,
            "projection": self.projection_weight * (contrast + pairwise),
        }
