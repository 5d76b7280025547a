from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tests.helpers import SPEC, TINY_LXMERT, random_batch, write_lines
from vqaood.errors import UserError
from vqaood.io.hub import BERT, model_file
from vqaood.models.generators import GAT, PrintedGCN
from vqaood.models.relations import FeatureRelations, NameRelations
from vqaood.models.vqa_model import VQAModel
from vqaood.structures import Batch


def xggm(backbone=TINY_LXMERT, **settings):
    torch.manual_seed(0)
    return VQAModel(SPEC, backbone, scheme=dict(type="XGGM", relations=dict(type="FeatureRelations"), **settings))


def graph_losses(model, branch):
    model.scheme.branch = branch
    return model(random_batch(), model.scheme.updates()[0])


@pytest.mark.hub
def test_name_relations_match_the_release(tmp_path):
    try:
        model_file(BERT, "model.safetensors")
    except UserError as error:
        pytest.skip(str(error))
    reference = np.load(Path(__file__).parents[1] / "reference" / "relations.npz")
    paths, ids = [], []
    for kind, size in (("object", 1600), ("attribute", 400)):
        names, codes = np.unique(reference[f"{kind}_names"], return_inverse=True)
        paths.append(str(write_lines(tmp_path / kind, ["unused"] * (size - len(names)) + names.tolist())))
        ids.append(torch.from_numpy(codes + size - len(names))[None])
    batch = Batch(None, None, object_ids=ids[0], attribute_ids=ids[1])
    for _ in ("computed", "cached"):
        relations = NameRelations(*paths)
        relations.fit(None)
        np.testing.assert_allclose(relations(batch)[0], reference["relations"], atol=1e-5)


def test_a_name_list_of_the_wrong_length_is_refused(tmp_path):
    short = str(write_lines(tmp_path / "names.txt", ["__background__", "yolk"]))
    with pytest.raises(UserError, match="has 2 lines"):
        NameRelations(short, short).fit(None)


def test_feature_relations():
    features = torch.tensor([[[1.0, 0], [3, 4], [0, 0]]])
    expected = torch.tensor([[[0, 0.3, 0], [0.3, 0, 0], [0, 0, 0]]])
    torch.testing.assert_close(FeatureRelations()(Batch(None, features)), expected)
    assert not FeatureRelations()(Batch(None, features * 0)).any()


def test_gat_equals_its_formula_over_pairs():
    torch.manual_seed(0)
    generator, nodes = GAT(6, steps=1, layers=1, dropout=0), torch.randn(1, 4, 6)
    matrix = 1 - torch.eye(4)[None]
    matrix[0, 0, 1] = 0
    layer, heads = generator.steps[0][0], []
    for weight, score in zip(layer.project.weight.chunk(2), layer.score, strict=True):
        values, rows = nodes[0] @ weight.T, []
        for i in range(4):
            linked = [j for j in range(4) if matrix[0, i, j] != 0]
            scores = torch.stack([score.flatten() @ torch.cat([values[i], values[j]]) for j in linked])
            rows.append(F.elu(F.leaky_relu(scores, 0.2).softmax(0) @ values[linked]))
        heads.append(torch.stack(rows))
    torch.testing.assert_close(generator(nodes, matrix)[0][0], torch.cat(heads, 1))


def test_the_printed_layer_equals_equations_4_and_5():
    generator, nodes, matrix = PrintedGCN(6, steps=1), torch.randn(2, 4, 6), torch.rand(2, 4, 4)
    step, states = generator.steps[0], [nodes]
    for layer in step.layers:
        states.append(torch.sigmoid(matrix @ states[-1] @ layer.message.weight.T + layer.message.bias))
    (readout,) = step.readouts
    expected = sum(torch.relu(state @ readout[0].weight.T + readout[0].bias) for state in states)
    torch.testing.assert_close(generator(nodes, matrix)[0], expected)


@pytest.mark.parametrize("generator", ["GCN", "GIN", "GAT", "PrintedGCN"])
@pytest.mark.parametrize("backbone", [TINY_LXMERT, dict(type="UpDn", width=8)], ids=["LXMERT", "UpDn"])
def test_each_branch_reaches_its_own_start_and_the_backbone(backbone, generator):
    for branch in ("relation", "node"):
        model = xggm(backbone, generator=dict(type=generator))
        losses = graph_losses(model, branch)
        sum(losses.values()).backward()
        assert list(losses) == ["answer", "consistency", "divergence"]
        assert model.backbone.word_embedding.weight.grad.isfinite().all()
        assert (model.scheme.initial_nodes[0].weight.grad is not None) == (branch == "node")
        assert (model.scheme.initial_relations.weight.grad is not None) == (branch == "relation" and generator != "GAT")


def test_the_papers_variants():
    model = xggm(fusion="add", node_matrix="target")
    matrices, outputs = [], {}
    for step in model.scheme.generator.steps:
        step.register_forward_pre_hook(lambda module, inputs: matrices.append(inputs[1]))
    model.scheme.generator.register_forward_hook(lambda module, inputs, result: outputs.update(nodes=result[0]))
    model.objective.classifier.register_forward_pre_hook(lambda module, inputs: outputs.update(fused=inputs[0]))
    graph_losses(model, "node")

    for matrix in matrices:
        torch.testing.assert_close(matrix, FeatureRelations()(random_batch()))
    torch.testing.assert_close(outputs["fused"], model.backbone(random_batch()).joint + outputs["nodes"].mean(1).tanh())


def test_noise_has_the_set_deviation():
    noise = xggm(sigma=0.5).scheme.draw_noise(torch.Size([20000]), random_batch())
    assert float(noise.std()) == pytest.approx(0.5, rel=0.03)


def test_without_the_switch_hook_it_raises():
    with pytest.raises(UserError, match="XGGMSwitchHook"):
        xggm().scheme.updates()
