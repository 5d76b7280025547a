import copy

import pytest
import torch
from torch import nn

from tests.engine.tape import TapeRecorder
from tests.helpers import SPEC, TINY_LXMERT, fit, random_batch
from tests.methods import EACH_PART, model_settings
from vqaood.engine.execution.cuda_graphs import CudaGraphs
from vqaood.engine.execution.memory_needs import bytes_needed
from vqaood.engine.execution.world import World
from vqaood.engine.executor import Executor
from vqaood.engine.optim.schedules import StepRate, WarmupLinearRate
from vqaood.errors import UserError
from vqaood.models.schemes import Scheme, Update
from vqaood.models.vqa_model import VQAModel
from vqaood.structures import DataSpec, Share

CPU = World(torch.device("cpu"))
BERT_ADAM = dict(optimizer=dict(type="BertAdam", lr=1e-3), lr_mult=dict(backbone=0.25), clip_norm=5)
ADAMAX = dict(optimizer=dict(type="Adamax", lr=2e-3), clip_norm=0.25)
UPDN = dict(type="UpDn", width=8, word_width=4, attention_dropout=0.0, classifier_dropout=0.0)
XGGM = dict(type="XGGM", relations=dict(type="FeatureRelations"))


def new_model(backbone=TINY_LXMERT, scheme=None, objective=None):
    torch.manual_seed(0)
    return fit(VQAModel(SPEC, backbone, objective, scheme))


def executor_for(model, settings=BERT_ADAM, precision="float32", world=CPU, **options):
    executor = Executor(model, world, precision=precision, **options)
    executor.build_optimizers(settings)
    return executor


def test_bert_adam_follows_its_formula_and_steps_unreached_parameters():
    model = new_model()
    expected, executor = copy.deepcopy(model), executor_for(model)
    moments = {parameter: [0, 0] for parameter in expected.parameters()}
    for step in range(3):
        batch = random_batch(seed=step)
        executor.train_step([Share(batch, 1.0)], 0, step, rate_factor=0.5)
        expected.zero_grad()
        expected(batch, expected.scheme.updates()[0])["answer"].backward()
        nn.utils.clip_grad_norm_(expected.parameters(), 5)
        for name, weight in expected.named_parameters():
            gradient = torch.zeros_like(weight) if weight.grad is None else weight.grad
            m, v = moments[weight]
            m, v = moments[weight] = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
            rate = 0.5e-3 * (0.25 if name.startswith("backbone") else 1)
            weight.data -= rate * (m / (v.sqrt() + 1e-6) + 0.01 * weight.data)
    assert expected.backbone.cross_layers[-1].vision.attention.out.weight.grad is None
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), rtol=1e-6, atol=5e-6)


def test_micro_batches_give_the_whole_batchs_update():
    whole, parted = (executor_for(new_model(), dict(optimizer=dict(type="SGD", lr=0.1), clip_norm=1)) for _ in range(2))
    batch = random_batch(size=5)._replace(token_budget=None)
    parts = [batch.map(lambda tensor: tensor[:2]), batch.map(lambda tensor: tensor[2:])]
    whole.train_step([Share(batch, 1.0)], 0, 0)
    parted.train_step([Share(parts[0], 0.4), Share(parts[1], 0.6)], 0, 0)
    torch.testing.assert_close(parted.model.state_dict(), whole.model.state_dict())
    assert parted.readings.take()[0].values == pytest.approx(whole.readings.take()[0].values, rel=1e-5)


class TwoOptimizers(Scheme):
    """Like an adversarial method: a second optimiser shares the question encoder with the first."""

    def updates(self):
        def push(backbone, objective, batch):
            return {"push": backbone(batch).joint.square().mean()}

        return [*super().updates(), Update("adversary", push, "adversary", clip=False)]

    def optimized(self, backbone, objective):
        return super().optimized(backbone, objective) | {"adversary": backbone.gru.parameters()}


def test_named_optimizers_may_share_parameters():
    model = new_model(UPDN)
    model.scheme = TwoOptimizers(model.backbone, SPEC)
    expected, executor = copy.deepcopy(model), executor_for(model, ADAMAX)
    plain = [torch.optim.Adamax(part.parameters(), lr=2e-3) for part in (expected, expected.backbone.gru)]
    for step in range(3):
        executor.train_step([Share(random_batch(seed=step), 1.0)], 0, step)
        for update, optimizer in zip(expected.scheme.updates(), plain, strict=True):
            expected.zero_grad()
            sum(expected(random_batch(seed=step), update).values()).backward()
            nn.utils.clip_grad_norm_(expected.parameters(), 0.25 if update.clip else torch.inf)
            optimizer.step()
    # The attention's last bias has a true gradient of 0, so Adamax moves it by rounding noise.
    states = [{k: v for k, v in m.state_dict().items() if "score.bias" not in k} for m in (model, expected)]
    torch.testing.assert_close(*states)


def train_and_predict(executor, iterations=14):
    predictions = []
    for step in range(iterations):
        executor.model.scheme.branch = ("relation", "node")[step % 2]
        shares = [
            Share(random_batch(seed=2 * step + part).map(lambda tensor: tensor.to(executor.world.device)), 0.5)
            for part in range(2)
        ]
        for part in executor.model.train().parts():
            part.set_epoch(3 * step)
            part.set_progress(step / iterations)
        executor.train_step(shares, 0, step, rate_factor=1 / (step + 1))
        executor.model.eval()
        predictions.append(executor.predict(shares[0].batch)[""].tolist())
    return dict(executor.model.state_dict()), executor.readings.take(), predictions


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize(
    "backbone", [TINY_LXMERT | {"dropout": 0.1}, UPDN | {"attention_dropout": 0.2}], ids=["LXMERT", "UpDn"]
)
def test_replayed_operations_train_as_python_does(backbone, precision):
    plain, taped = (executor_for(new_model(backbone, XGGM, dict(type="RMLVQA")), precision=precision) for _ in range(2))
    plain.free_shapes = taped.free_shapes = False  # As on a GPU.
    recorder = TapeRecorder()
    taped.graphs, taped.optimizers["main"].capturable = CudaGraphs(recorder), True
    (weights, *outputs), (taped_weights, *taped_outputs) = train_and_predict(plain), train_and_predict(taped)
    assert recorder.replays > 50
    assert taped_outputs == outputs
    torch.testing.assert_close(taped_weights, weights, rtol=0, atol=0)


@pytest.mark.parametrize("pairing", EACH_PART, ids="-".join)
def test_every_method_can_be_replayed_in_bfloat16(pairing, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # Its LSTM hides state from the tape.
    plain, taped = (executor_for(new_model(**model_settings(*pairing)), ADAMAX, "bfloat16") for _ in range(2))
    plain.free_shapes = taped.free_shapes = False
    recorder = TapeRecorder()
    taped.graphs = CudaGraphs(recorder)
    steps = 16 if "SCR" in pairing else 8  # Each of its three stages has to repeat.
    (weights, *outputs), (taped_weights, *taped_outputs) = (train_and_predict(each, steps) for each in (plain, taped))
    assert recorder.replays > 3
    assert taped_outputs == outputs
    torch.testing.assert_close(taped_weights, weights, rtol=0, atol=0)


def test_training_goes_on_when_capture_fails():
    class Failing(TapeRecorder):
        def record(self, work):
            raise RuntimeError("operation not permitted when stream is capturing")

    plain, failing = (executor_for(new_model(scheme=XGGM)) for _ in range(2))
    failing.graphs = CudaGraphs(Failing())
    torch.testing.assert_close(train_and_predict(failing, 4)[0], train_and_predict(plain, 4)[0], rtol=0, atol=0)


@pytest.fixture
def without_a_compiler(monkeypatch):
    def broken_backend(graph, inputs):
        raise RuntimeError("no C compiler was found")

    compile_with = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **settings: compile_with(function, backend=broken_backend))


def test_a_long_run_goes_on_when_compiling_fails(without_a_compiler, monkeypatch, capsys):
    monkeypatch.setattr("vqaood.engine.executor.print_log", lambda line, logger: print(line))
    plain, failing = (executor_for(new_model(TINY_LXMERT | {"dropout": 0.1}, XGGM)) for _ in range(2))
    plain.compile_for(iterations=100, batch_size=4)
    failing.compile_for(iterations=10**9, batch_size=4)
    assert (plain.is_compiled, failing.is_compiled) == (False, True)
    torch.testing.assert_close(train_and_predict(failing, 4)[0], train_and_predict(plain, 4)[0], rtol=0, atol=0)
    assert capsys.readouterr().out.count("Going on uncompiled") == 1


def test_compiling_that_was_asked_for_must_work(without_a_compiler):
    executor = executor_for(new_model(), compile=True)
    executor.compile_for(1, 4)
    with pytest.raises(UserError, match="executor.compile=True, and compiling failed"):
        train_and_predict(executor, 1)


def test_second_gradients_are_never_compiled():
    model = new_model(UPDN, dict(type="MFE"))
    (executor := executor_for(model)).compile_for(10**9, 4)
    assert not executor.is_compiled
    with pytest.raises(UserError, match="MFE takes a gradient of a gradient"):
        executor_for(model, compile=True).compile_for(1, 4)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_float32_means_no_tf32_in_either_pass(precision):
    executor, seen = executor_for(new_model(), precision=precision), []
    pooler = executor.model.backbone.pooler
    for register in (pooler.register_forward_hook, pooler.register_full_backward_hook):
        register(lambda *_: seen.append(torch.backends.cudnn.allow_tf32))
    train_and_predict(executor, 1)
    assert seen == [precision != "float32"] * 5 and torch.backends.cudnn.allow_tf32


def compiled_readings(pairing, world, compile, **options):
    torch.compiler.reset()
    executor = executor_for(new_model(**model_settings(*pairing)), world=world, compile=compile, **options)
    if any(part.takes_second_gradients for part in executor.model.parts()):
        pytest.skip("it is never compiled")
    executor.compile_for(6, 4)
    assert executor.is_compiled == compile
    return train_and_predict(executor, 6)[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "pairing", [("LXMERT", "RMLVQA", "XGGM"), ("LXMERT", "PlainObjective", "VILLA"), *EACH_PART], ids="-".join
)
def test_compiled_layers_train_as_plain_ones_do(world, pairing):
    with torch._inductor.config.patch(fallback_random=True):  # So that both draw the same dropout.
        plain, compiled = (compiled_readings(pairing, world, on) for on in (False, True))
    for ours, theirs in zip(compiled, plain, strict=True):
        assert ours.values == pytest.approx(theirs.values, rel=1e-3)


@pytest.mark.gpu
def test_compiled_dropout_follows_the_seed_in_a_graph_and_out_of_one():
    gpu, pairing = World(torch.device("cuda", 0)), ("LXMERT", "PlainObjective", "PlainScheme")
    plain, graphed = (compiled_readings(pairing, gpu, True, cuda_graphs=on) for on in (False, True))
    for ours, theirs in zip(graphed, plain, strict=True):
        assert ours.values == pytest.approx(theirs.values, rel=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("pairing", [("LXMERT", "RMLVQA", "XGGM"), *EACH_PART], ids="-".join)
def test_cuda_graphs_train_as_python_does(pairing):
    gpu, settings = World(torch.device("cuda", 0)), BERT_ADAM if pairing[0] == "LXMERT" else ADAMAX
    plain, graphed = (
        executor_for(new_model(**model_settings(*pairing)), settings, world=gpu, cuda_graphs=on) for on in (False, True)
    )
    for ours, theirs in zip(train_and_predict(graphed)[1], train_and_predict(plain)[1], strict=True):
        assert ours.values == pytest.approx(theirs.values, rel=1e-3)
    assert len(graphed.graphs)


def test_small_steps_add_up_under_bfloat16():
    executor = executor_for(new_model(), dict(optimizer=dict(type="BertAdam", lr=1e-6)), "bfloat16")
    before = executor.model.backbone.pooler.weight.detach().clone()
    executor.train_step([Share(random_batch(), 1.0)], 0, 0)
    change = (executor.model.backbone.pooler.weight.detach() - before).abs()
    assert 1e-6 < change.median() < 1e-5


def test_the_first_term_that_is_not_finite_is_named():
    executor = executor_for(new_model())
    batch = random_batch()
    for step, target in enumerate([batch.target, batch.target * torch.nan, batch.target]):
        executor.train_step([Share(batch._replace(target=target), 1.0)], 0, step)
    with pytest.raises(UserError, match="plain/answer was nan in iteration 2"):
        executor.readings.check()


def test_the_rate_warms_up_and_falls():
    assert [WarmupLinearRate()(epoch, 10) for epoch in (0, 0.5, 1, 5.5)] == pytest.approx([0, 0.5, 1, 0.5])


def test_the_rate_moves_by_whole_epochs():
    ban = StepRate([10, 12], 0.25, warmup_epochs=3)
    rates = [2 * ban(epoch, 13) for epoch in (0, 0.9, 1, 2, 3, 9.9, 10, 12)]
    assert rates == pytest.approx([0.5, 0.5, 1, 1.5, 2, 2, 0.5, 0.125])


@pytest.mark.parametrize(("backbone", "batch", "least", "most"), [("UpDn", 512, 1.4, 5), ("LXMERT", 128, 6, 14)])
def test_the_reserve_leaves_room_for_coco_beside_a_small_model(backbone, batch, least, most):
    with torch.device("meta"):
        model = VQAModel(DataSpec(["a"] * 2274, ["w"] * 30522, 0, 36, 2048), dict(type=backbone))
    assert least < bytes_needed(model, torch.bfloat16, batch, 512) / 2**30 < most
