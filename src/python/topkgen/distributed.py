"""Top-k of rows that are sharded over the ranks of a `torch.distributed` group."""

import torch
import torch.distributed as dist

import topkgen
from topkgen._api import Ties, Zeros

__all__ = ["topk"]

_LAST = torch.iinfo(torch.int32).max
_MAX_CANDIDATES = 1 << 24  # of all ranks, which the merge takes as one row


def _live_lengths(
    scores: torch.Tensor, lengths: torch.Tensor | None, row_starts: torch.Tensor | None
) -> torch.Tensor | int:
    width: int = scores.shape[1]
    room = width if row_starts is None else width - row_starts.flatten().clamp(0, width)
    return room if lengths is None else lengths.flatten().clamp(min=0).clamp(max=room)


def _global_indices(
    local: torch.Tensor, live: torch.Tensor, interleave: int | None
) -> torch.Tensor:
    """Maps `local[rows, ranks, k]` to positions in the whole row; `live` is `[rows, ranks, 1]`."""
    if interleave is None:
        return local + (live.cumsum(1, dtype=torch.int32) - live)
    ranks = local.shape[1]
    rank = torch.arange(ranks, dtype=torch.int32, device=local.device)[:, None]
    return (local // interleave * ranks + rank) * interleave + local % interleave


def topk(
    scores: torch.Tensor,
    k: int,
    *,
    lengths: torch.Tensor | None = None,
    row_starts: torch.Tensor | None = None,
    interleave: int | None = None,
    ties: Ties = "low",
    zeros: Zeros = "equal",
    group: "dist.ProcessGroup | None" = None,
    out: torch.Tensor | None = None,
    out_values: torch.Tensor | None = None,
) -> torch.Tensor:
    """Returns, on every rank, what `topkgen.topk` would give for the whole rows.

    Each rank selects from its shard, one all-gather exchanges the candidates, and each rank merges
    them. Ranks must agree on the rows, dtype, `k`, `interleave`, `ties` and `zeros`.

    Args:
        scores: This rank's shard, `[rows, width]`. Widths may differ between ranks.
        k: Scores to select from each whole row.
        lengths: Live scores of each row in this rank's shard.
        row_starts: The column where each row's window starts in this rank's shard.
        interleave: None if a row is its ranks' live windows one after another. Otherwise the row
            was dealt to the ranks in turn, this many scores at a time.
        ties: As for `topkgen.topk`, by position in the whole row.
        zeros: As for `topkgen.topk`.
        group: The ranks that share the rows; None means all.
        out: Receives the result and is returned.
        out_values: Receives the winners' scores, then -inf.
    """
    if not isinstance(scores, torch.Tensor) or scores.dim() != 2:
        raise ValueError("scores must be a PyTorch tensor of shape [rows, width]")
    ranks = dist.get_world_size(group)
    if ranks < 1:
        raise ValueError("group does not include this rank")
    if interleave is not None and not (isinstance(interleave, int) and interleave >= 1):
        raise ValueError(f"interleave is {interleave!r}, but must be a positive integer or None")
    if ranks * (scores.shape[1] + (interleave or 0)) > _LAST:
        raise ValueError(f"scores and interleave on {ranks} ranks exceed the range of int32")
    if not (isinstance(k, int) and 1 <= k <= _MAX_CANDIDATES // ranks):
        raise ValueError(f"k is {k!r}, but must be from 1 to {_MAX_CANDIDATES // ranks}")

    # One row of the message: k indices, the live length, then k scores' own bits.
    rows = scores.shape[0]
    message = scores.new_zeros(
        (rows, k + 1 + (k * scores.element_size() + 3) // 4), dtype=torch.int32
    )
    topkgen.topk(
        scores,
        k,
        lengths=lengths,
        row_starts=row_starts,
        ties=ties,
        zeros=zeros,
        out=message,
        out_values=message[:, k + 1 :].view(scores.dtype) if scores.element_size() <= 4 else None,
    )
    message[:, k] = _live_lengths(scores, lengths, row_starts)
    gathered = message.new_empty((ranks, *message.shape))
    dist.all_gather(list(gathered.unbind()), message, group=group)

    # In the order of the whole row, a tie between candidates falls as it would on one device.
    by_row = gathered.transpose(0, 1)
    local, live = by_row[..., :k], by_row[..., k : k + 1]
    positions = _global_indices(local, live, interleave).masked_fill(local < 0, _LAST)
    positions, order = positions.flatten(1).sort()
    bits = by_row[..., k + 1 :].view(torch.int32 if scores.element_size() == 4 else torch.int16)
    return topkgen.topk(
        bits[..., :k].flatten(1).gather(1, order).view(scores.dtype).contiguous(),
        k,
        lengths=live.clamp(max=k).sum((1, 2), dtype=torch.int32),
        page_table=positions.contiguous(),
        page_size=1,
        ties=ties,
        zeros=zeros,
        out=out,
        out_values=out_values,
    )
