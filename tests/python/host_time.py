"""Prints what the Python package costs on the host: `python tests/python/host_time.py`."""

import statistics
import time
from functools import partial

import torch

CALLS = 200  # few enough that the launch queue never fills
DROP_IN_SHAPES = [(1, 8, 1), (64, 256, 8), (8, 4096, 64), (1, 151936, 20), (1, 1 << 22, 2048)]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
wait = torch.cuda.synchronize if DEVICE == "cuda" else lambda: None


def microseconds(call, calls=CALLS):
    samples = []
    for _ in range(25):
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        samples.append((time.perf_counter() - start) / calls * 1e6)
    return statistics.median(samples)


def problem(rows, width, k):
    def ints(value, *shape):
        return torch.full(shape, value, dtype=torch.int32, device=DEVICE)

    scores = torch.randn(rows, width, device=DEVICE)
    return scores, ints(width, rows), ints(1, rows, (width + 63) // 64), ints(0, rows, k)


def index_calls(topkgen, scores, lengths, table, out):
    rows, k = out.shape
    q = torch.zeros(rows, 64, 128, dtype=torch.uint8, device=DEVICE)
    inputs = q, q.new_zeros(2, 64, 1, 132), scores.new_zeros(rows, 64)
    # With nothing to score, the CPU's figures too are the host's alone.
    paged = {"key_table": table, "lengths": torch.zeros_like(lengths)}
    workspace = scores.new_empty(rows, 64 * table.shape[1])
    index_topk = partial(topkgen.index_topk, *inputs, k, **paged, out=out)
    return {
        "index_scores, out=": partial(topkgen.index_scores, *inputs, **paged, out=scores.clone()),
        "index_topk, out=, workspace=": partial(index_topk, workspace=workspace),
        "index_topk, out=": index_topk,
    }


def report(topkgen, rows, width, k):
    from topkgen.compat import sglang

    scores, lengths, table, out = problem(rows, width, k)
    plan, topk = topkgen.plan(lengths), topkgen.topk
    calls = {
        "out=": lambda: topk(scores, k, out=out),
        "out=, lengths, page table": lambda: topk(
            scores, k, lengths=lengths, page_table=table, page_size=64, out=out
        ),
        "SGLang drop-in, with a plan": lambda: sglang.topk_transform_paged_v2(
            scores, lengths, table, out, 64, plan
        ),
        "new output, lengths": lambda: topk(scores, k, lengths=lengths),
        "out=, in score order": lambda: topk(scores, k, order="score", out=out),
        "out=, int64 lengths": partial(topk, scores, k, lengths=lengths.long(), out=out),
        "plan, out=": lambda: topkgen.plan(lengths, out=plan),
        "torch's fill_, for scale": partial(out.fill_, 0),
        **index_calls(topkgen, scores, lengths, table, out),
    }
    for name, call in calls.items():
        print(f"{microseconds(call):6.2f} us  {DEVICE} {rows} x {width}, k = {k}: {name}")


def report_drop_in(rows, width, k):
    from topkgen.compat.torch import topk

    scores = torch.randn(rows, width, device=DEVICE)
    row, cube, columns = scores[0], scores[None], scores.T.contiguous()
    out, leaf = tuple(torch.topk(scores, k)), scores.clone().requires_grad_()
    calls = {
        "sorted": lambda select: select(scores, k),
        "not sorted": lambda select: select(scores, k, sorted=False),
        "1-D": lambda select: select(row, k),
        "3-D": lambda select: select(cube, k),
        "dim=0": lambda select: select(columns, k, 0),
        "out=": lambda select: select(scores, k, out=out),
        "with a gradient": lambda select: select(leaf, k),
    }
    for name, call in calls.items():
        # torch.topk may make many launches, which must not fill the queue either.
        ours, theirs = (microseconds(partial(call, select), 40) for select in (topk, torch.topk))
        print(
            f"{ours:6.2f} us  {DEVICE} {rows} x {width}, k = {k}: compat.torch.topk, {name} "
            f"(torch.topk: {theirs:.2f} us)"
        )


def main():
    # On the CPU the call does the work, so there is next to none.
    shapes = [(8, 32768, 2048), (1, 1 << 22, 2048)] if DEVICE == "cuda" else [(1, 1, 1)]
    scores, lengths, _, out = problem(*shapes[0])
    wait()
    start = time.perf_counter()
    import topkgen

    imported = time.perf_counter()
    topkgen.topk(scores, out.shape[1], lengths=lengths, out=out)
    wait()
    end = time.perf_counter()
    print(
        f"{end - start:6.3f} s   import ({imported - start:.3f}) and first call "
        f"({end - imported:.3f}), after PyTorch's and CUDA's own start"
    )
    for shape in shapes:
        report(topkgen, *shape)
    for shape in DROP_IN_SHAPES if DEVICE == "cuda" else shapes:
        report_drop_in(*shape)


if __name__ == "__main__":
    main()
