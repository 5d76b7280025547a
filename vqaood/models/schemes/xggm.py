"""X-GGM (Jiang et al., ACM MM 2021). The structure follows the release, and the numbers the paper."""

from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor, nn

from vqaood.errors import UserError
from vqaood.models.backbones import Backbone
from vqaood.models.layers import block
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import PLAIN_UPDATE, Scheme, Update
from vqaood.registry import GENERATORS, LOSSES, RELATIONS, SCHEMES, Fraction, NonNegative, Positive, Settings
from vqaood.structures import Batch, DataSpec, Encoded, Losses, Need

Branch = Literal["relation", "node"]


@SCHEMES.register_module()
class XGGM(Scheme):
    """Each batch gets a graph update, R-GGM with probability `eta` and else N-GGM, and a plain update.

    With x the joint vector, O the object vectors, G the target relations and ε ~ N(0, σ²):

        R-GGM:  V, R = generator(O, sym(sigmoid(W x) + ε))     α · C(R, ε) + β · D(R, G)
        N-GGM:  V, _ = generator(Block(x) + ε, G)              α · C(V, ε) + β · D(V, O)

    Both add the objective's loss on x fused with the mean of V. D is scaled by the number of answers.
    """

    required_hook = "XGGMSwitchHook"
    needs_images = True
    upper_rows: Tensor
    upper_columns: Tensor

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        generator: Settings | None = None,
        relations: Settings | None = None,
        eta: Fraction = 0.8,
        sigma: Positive = 1.0,
        relation_alpha: NonNegative = 6.0,
        relation_beta: NonNegative = 72.0,
        node_alpha: NonNegative = 6.6,
        node_beta: NonNegative = 0.17,
        fusion: Literal["concat", "add", "residual"] = "concat",
        node_matrix: Literal["generated", "target"] = "generated",
        order: Literal["graph_first", "plain_first"] = "graph_first",
        consistency: Settings | None = None,
        divergence: Settings | None = None,
    ) -> None:
        super().__init__(backbone, spec)
        self.regions = backbone.object_count(spec)
        if self.regions < 2:
            raise UserError("X-GGM relates an image's regions to one another, and this store has one an image.")
        self.eta, self.sigma, self.order, self.node_matrix = eta, sigma, order, node_matrix
        self.weights = {
            "relation": (relation_alpha, relation_beta * len(spec.answers)),
            "node": (node_alpha, node_beta * len(spec.answers)),
        }
        self.branch: Branch | None = None  # The switch hook sets it before each iteration.

        joint, width = backbone.joint_width, backbone.object_width
        if fusion == "add" and joint != width:
            raise UserError(f"fusion='add' needs equal widths; the joint vector has {joint} and objects {width}.")
        rows, columns = torch.triu_indices(self.regions, self.regions, 1)
        self.register_buffer("upper_rows", rows, persistent=False)
        self.register_buffer("upper_columns", columns, persistent=False)
        self.initial_relations = nn.Linear(joint, len(rows))
        self.initial_nodes = block(joint, width)
        self.fusion = block(joint + width, joint) if fusion == "concat" else None
        self.residual = nn.Linear(width, joint, bias=False) if fusion == "residual" else nn.Identity()
        for weight in self.residual.parameters():  # So that the graph update starts from the plain one's answer.
            nn.init.zeros_(weight)
        self.generator = GENERATORS.build({"type": "GCN", **(generator or {})}, width=width)
        self.relations = RELATIONS.build({"type": "NameRelations", **(relations or {})})
        self.consistency = LOSSES.build(consistency or {"type": "ConsistencyLoss"})
        self.divergence = LOSSES.build(divergence or {"type": "DivergenceLoss"})

    def needs(self) -> dict[Need, str]:
        return {Need.EQUAL_COUNTS: "Use features with a fixed number of regions, such as the 36-box sets."}

    def hot_spots(self) -> Iterable[tuple[nn.Module, str]]:
        return [(module, "forward") for module in (*self.generator.steps, self.consistency, self.divergence)]

    def updates(self) -> list[Update]:
        if self.branch is None:
            raise UserError(f"X-GGM needs dict(type={self.required_hook!r}) in custom_hooks.")
        graph = Update(self.branch, self.relation_losses if self.branch == "relation" else self.node_losses)
        return [graph, PLAIN_UPDATE] if self.order == "graph_first" else [PLAIN_UPDATE, graph]

    def relation_losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        encoded = backbone(batch, objects=True)
        noise = self.draw_noise(torch.Size([len(batch.tokens), len(self.upper_rows)]), batch)
        nodes, matrix = self.generate_relations(encoded, noise)
        graph_losses = self._graph_losses(
            "relation", matrix, self._symmetric(noise), self.relations(backbone.as_objects(batch))
        )
        return objective(self._fused(encoded, nodes), batch) | graph_losses

    def generate_relations(self, encoded: Encoded, noise: Tensor | float = 0.0) -> tuple[Tensor, Tensor]:
        """R-GGM's nodes and relation matrix."""
        upper = self.initial_relations(encoded.joint).float().sigmoid()
        return self.generator(encoded.objects, self._symmetric(upper + noise))

    def node_losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        encoded = backbone(batch, objects=True)
        noise = self.draw_noise(encoded.objects.shape, batch)
        start = self.initial_nodes(encoded.joint)[:, None] + noise
        nodes, _ = self.generator(
            start, self.relations(backbone.as_objects(batch)), keep_matrix=self.node_matrix == "target"
        )
        graph_losses = self._graph_losses("node", nodes, noise, encoded.objects)
        return objective(self._fused(encoded, nodes), batch) | graph_losses

    def draw_noise(self, shape: torch.Size, batch: Batch) -> Tensor:
        return torch.normal(0.0, self.sigma, shape, device=batch.tokens.device)

    def _symmetric(self, upper: Tensor) -> Tensor:
        matrix = upper.new_zeros(len(upper), self.regions, self.regions)
        matrix[:, self.upper_rows, self.upper_columns] = upper
        return matrix + matrix.mT

    def _graph_losses(self, branch: Branch, generated: Tensor, noise: Tensor, target: Tensor) -> Losses:
        alpha, beta = self.weights[branch]
        return {
            "consistency": alpha * self.consistency(generated, noise, self.sigma),
            "divergence": beta * self.divergence(generated, target),
        }

    def _fused(self, encoded: Encoded, nodes: Tensor) -> Encoded:
        graph = nodes.mean(1).tanh()
        joint = (
            encoded.joint + self.residual(graph)
            if self.fusion is None
            else self.fusion(torch.cat([encoded.joint, graph], -1))
        )
        return encoded._replace(joint=joint)
