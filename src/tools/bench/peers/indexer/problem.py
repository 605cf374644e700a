"""One case's inputs on a device. The same keys are there twice: paged, and gathered."""

import copy
import itertools
import math

import torch

from ..cases import PAGE_SIZE
from .cases import Case

HEAD_DIM = 128
KEY_BYTES = HEAD_DIM + 4
LARGEST_E4M3 = 448
# A score matrix is written whole if it is no larger than the first, and else in chunks.
MOST_SCORE_BYTES, CHUNK_BYTES = 16 << 30, 512 << 20


def _quantised(shape: tuple[int, ...], device: str) -> torch.Tensor:
    """Normal draws, about as wide as an engine's scaling leaves them, as e4m3 bits."""
    draws = torch.randn(shape, dtype=torch.bfloat16, device=device).mul_(LARGEST_E4M3 / 3)
    return draws.clamp_(-LARGEST_E4M3, LARGEST_E4M3).to(torch.float8_e4m3fn).view(torch.uint8)


class Problem:
    def __init__(self, case: Case, device: str) -> None:
        torch.manual_seed(1)
        self.case = case
        self.q = _quantised((case.rows, case.heads, HEAD_DIM), device).view(torch.float8_e4m3fn)
        self.weights = torch.randn(case.rows, case.heads, device=device) / LARGEST_E4M3
        self._make_keys(device)

        def integers(values: list[int]) -> torch.Tensor:
            return torch.tensor(values, dtype=torch.int32, device=device)

        firsts = [0, *itertools.accumulate(case.request_keys)]
        requests = [row // case.request_rows for row in range(case.rows)]
        self.seq_lens = integers(list(case.request_keys))
        self.row_to_batch = integers(requests)
        self.lengths = integers(case.row_lengths())
        self.starts = integers([firsts[request] for request in requests])  # in the gathered keys
        self.ends = self.starts + self.lengths

        self.longest = max(case.request_keys)
        self.width = firsts[-1] if case.is_dense else self.table.shape[1] * PAGE_SIZE
        is_whole = 4 * case.rows * self.width <= MOST_SCORE_BYTES or case.is_decode
        self.chunk_rows = case.rows if is_whole else CHUNK_BYTES // (4 * self.width)
        self.chunks = [
            slice(first, min(first + self.chunk_rows, case.rows))
            for first in range(0, case.rows, self.chunk_rows)
        ]
        self.live_bytes = firsts[-1] * KEY_BYTES + self.q.numel()

    def _make_keys(self, device: str) -> None:
        case = self.case
        counts = [math.ceil(keys / PAGE_SIZE) for keys in case.request_keys]
        keys = _quantised((sum(counts), PAGE_SIZE * HEAD_DIM), device)
        scales = (2 + 2 * torch.rand(sum(counts), PAGE_SIZE, device=device)) / LARGEST_E4M3
        self.cache = torch.cat([keys, scales.view(torch.uint8)], 1)
        self.cache = self.cache.view(-1, PAGE_SIZE, 1, KEY_BYTES)
        columns = math.ceil(case.keys / PAGE_SIZE)
        self.table = torch.zeros(case.requests, columns, dtype=torch.int32, device=device)
        own_keys, own_scales = [], []
        for request, pages in enumerate(torch.randperm(sum(counts), device=device).split(counts)):
            self.table[request, : len(pages)] = pages
            own_keys.append(keys[pages].view(-1, HEAD_DIM)[: case.request_keys[request]])
            own_scales.append(scales[pages].view(-1)[: case.request_keys[request]])
        self.keys = torch.cat(own_keys).view(torch.float8_e4m3fn)
        self.scales = torch.cat(own_scales)

    def copy(self) -> "Problem":
        """The same, with the large inputs elsewhere in memory."""
        twin = copy.copy(self)
        for name in ("q", "weights", "cache", "table", "keys", "scales"):
            setattr(twin, name, getattr(self, name).clone())
        return twin
