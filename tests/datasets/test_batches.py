import numpy as np
import pytest
import torch

from tests.helpers import voted
from vqaood.datasets import loaders, placement
from vqaood.datasets.batches import BatchSource
from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.loaders import Ranks, TrainLoader
from vqaood.datasets.placement import Destination
from vqaood.datasets.tokenizers import WordTokenizer
from vqaood.structures import DataSpec
from vqaood.structures.labels import sparse_labels

CPU = torch.device("cpu")


def make_source(root, device=CPU, where="auto", dtype=torch.float16):
    dataset, tokenizer = VQADataset(root), WordTokenizer()
    vocabulary = tokenizer.make_vocabulary(dataset.questions.texts.names)
    spec = DataSpec(dataset.protocol.answers, vocabulary, len(vocabulary) - 1, 6, 32)
    return dataset, spec, BatchSource(dataset, ["train", "ood"], tokenizer, spec, Destination(device, dtype, where))


@pytest.mark.parametrize("where", ["device", "host", "mmap"])
def test_every_placement_gathers_each_questions_own_image(demo_root, world, where):
    dataset, spec, source = make_source(demo_root, world.device, where)
    ranks = [loaders.TestLoader(source, ["ood"], Ranks(rank, 2), batch_size=20) for rank in range(2)]
    batches = [batch for rank in ranks for batch in rank]
    expected = dataset.store.arrays["features"][dataset.image_rows[dataset.rows(["ood"])]]
    found = torch.cat([batch.features for batch in batches]).cpu().numpy()
    np.testing.assert_array_equal(ranks[0].in_order(found), expected)
    assert sum(batch.image_of is not None for batch in batches) >= len(batches) - 2
    for batch in batches:
        assert batch.target is None and batch.question_type is None
        assert 0 <= batch.token_budget - (batch.tokens != spec.pad_id).sum() < max(8, len(batch.tokens))
        assert torch.equal(batch.per_image(lambda images: images.features), batch.features)


@pytest.mark.parametrize("where", ["auto", "host", "mmap"])
def test_batches_reach_a_device_of_any_kind(demo_root, where):
    source = make_source(demo_root, torch.device("meta"), where, torch.bfloat16)[2]
    for batch in (next(source.batches(np.arange(9), 9)), source.gather(np.arange(9), source.to_device(np.arange(9)))):
        assert {field.device.type for field in batch if isinstance(field, torch.Tensor)} == {"meta"}
        assert batch.features.dtype == torch.bfloat16


def test_on_a_gpu_random_batches_share_one_token_budget(demo_root):
    _, spec, source = make_source(demo_root)
    lengths = (source.gather(np.arange(400), torch.arange(400)).tokens != spec.pad_id).sum(1).numpy()
    source.device, rng = torch.device("cuda"), np.random.default_rng(0)
    assert len({source.token_budget(rng.choice(400, 32)) for _ in range(1000)}) == 1
    assert source.token_budget(np.full(128, lengths.argmax())) >= 128 * lengths.max()


def test_placement_follows_what_fits(monkeypatch):
    gigabyte, gpu = 1 << 30, torch.device("cuda")
    assert placement.host_memory() > 0
    monkeypatch.setattr(placement, "host_memory", lambda: 64 * gigabyte)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (40 * gigabyte, 40 * gigabyte))
    chosen = [
        placement.choose_placement(size * gigabyte, Destination(gpu, reserve=16 * gigabyte)) for size in (18, 30, 50)
    ]
    assert chosen == ["device", "host", "mmap"]


def test_soft_targets():
    ids, scores, _ = sparse_labels(voted(["a"] * 2 + ["b"] * 7 + ["unlisted"], ["unlisted"] * 10, ["b"]), ["a", "b"])
    dense = torch.zeros(3, 2).scatter_add_(1, torch.from_numpy(ids), torch.from_numpy(scores))
    torch.testing.assert_close(dense, torch.tensor([[0.6, 1], [0, 0], [0, 1]]))


def test_ranks_and_micro_batches_share_one_global_batch(demo_root):
    _, spec, source = make_source(demo_root)
    size = len(source.rows(["train"]))

    def epoch(ranks, number=0, **settings):
        # The last batch has one question, so two ranks of three are left with none.
        return list(TrainLoader(source, ["train"], spec.answers, 0, ranks, size - 1, False, **settings).epoch(number))

    whole = epoch(Ranks())
    parted = [epoch(Ranks(rank, 3), micro_batches=2) for rank in range(3)]
    assert [len(share.batch.tokens) for (share,) in whole] == [size - 1, 1]
    for number, ((expected, _),) in enumerate(whole):
        shares = [share for rank in parted for share in rank[number] if share.weight]
        assert sum(share.weight for share in shares) == pytest.approx(1)
        for field in ("tokens", "features", "target"):
            assert torch.equal(torch.cat([getattr(share.batch, field) for share in shares]), getattr(expected, field))
    assert not torch.equal(epoch(Ranks(), 1)[0][0].batch.tokens, whole[0][0].batch.tokens)
