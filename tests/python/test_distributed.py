"""Sharded rows on gloo processes that talk over loopback."""

import multiprocessing
import os
from datetime import timedelta
from itertools import pairwise, product

import pytest
import topkgen

torch = pytest.importorskip("torch")

import topkgen.distributed  # noqa: E402
import torch.distributed as dist  # noqa: E402

WIDTH = 1003
LENGTHS = torch.tensor([WIDTH, 1000, 517, 70, 3, 0, -4], dtype=torch.int32)


def columns_of(rank, ranks, interleave):
    columns = torch.arange(WIDTH)
    if interleave:
        return columns[columns // interleave % ranks == rank]
    start, end = list(pairwise([0, 400, 400, 990][:ranks] + [WIDTH]))[rank]  # noqa: RUF005
    return columns[start:end]


def check_every_layout(group):
    rank, ranks = dist.get_rank(group), dist.get_world_size(group)
    torch.manual_seed(0)
    levels = torch.tensor([torch.nan, -torch.inf, -0.0, 0.0, -0.0, 0.0, 1.5])
    whole = levels[torch.randint(len(levels), (len(LENGTHS), WIDTH))]
    for interleave, dtype, k, (ties, zeros) in product(
        (None, 1, 64),
        (torch.float32, torch.bfloat16),
        (1, 201, 900),
        (("low", "equal"), ("high", "ordered")),
    ):
        scores, mine = whole.to(dtype), columns_of(rank, ranks, interleave)
        rules = {"ties": ties, "zeros": zeros}
        sharded = {"interleave": interleave, "group": group, **rules}
        want_values, values = scores.new_ones(2, len(LENGTHS), k)
        want = topkgen.topk(scores, k, lengths=LENGTHS, out_values=want_values, **rules)
        out = topkgen.distributed.topk(
            torch.nn.functional.pad(scores[:, mine], (2, 0), value=torch.inf),
            k,
            row_starts=torch.full_like(LENGTHS, 2),
            lengths=(mine < LENGTHS[:, None]).sum(1, dtype=torch.int32),
            out_values=values,
            **sharded,
        )
        assert torch.equal(out, want), (interleave, dtype, k, rules)
        assert torch.equal(values.view(torch.uint8), want_values.view(torch.uint8))
        out = topkgen.distributed.topk(scores[:, mine], k, **sharded)
        assert torch.equal(out, topkgen.topk(scores, k, **rules)), (interleave, dtype, k, rules)
    mine = columns_of(rank, ranks, None)
    lengths = (mine < LENGTHS[:, None]).sum(1)  # int64
    out = topkgen.distributed.topk(whole[:, mine], 5000, lengths=lengths, group=group)
    assert torch.equal(out, topkgen.topk(whole, 5000, lengths=LENGTHS))
    assert topkgen.distributed.topk(whole[:0], 3, group=group).shape == (0, 3)


def run_rank(rank, ranks, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{store}", timedelta(seconds=120), ranks, rank)
    check_every_layout(None)
    if ranks == 4:
        odd = dist.new_group([1, 3])
        if rank % 2:
            check_every_layout(odd)
        else:
            with pytest.raises(ValueError, match="group does not include this rank"):
                topkgen.distributed.topk(torch.ones(1, 4), 2, group=odd)
    with pytest.raises(ValueError, match="interleave is 0"):
        topkgen.distributed.topk(torch.ones(1, 4), 2, interleave=0)
    dist.barrier()
    dist.destroy_process_group()


@pytest.mark.parametrize("ranks", [2, 4])
def test_every_rank_gets_the_bytes_of_one_device(ranks, tmp_path):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["topkgen.distributed"])
    workers = [
        context.Process(target=run_rank, args=(rank, ranks, tmp_path / "store"), daemon=True)
        for rank in range(ranks)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * ranks


def test_one_rank_on_cuda_with_nccl(tmp_path, monkeypatch):
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")
    dist.init_process_group("nccl", f"file://{tmp_path}/store", world_size=1, rank=0)
    try:
        scores, lengths = torch.randn(len(LENGTHS), WIDTH).cuda().bfloat16(), LENGTHS.cuda()
        out = topkgen.distributed.topk(scores, 512, lengths=lengths, interleave=64)
        assert torch.equal(out, topkgen.topk(scores, 512, lengths=lengths))
    finally:
        dist.destroy_process_group()
