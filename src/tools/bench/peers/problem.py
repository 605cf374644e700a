"""The inputs that every contender gets, and the check of their outputs."""

import math

import torch

from . import inputs
from .cases import PAGE_SIZE, Case


def _scores(case: Case, lengths: list[int]) -> torch.Tensor:
    # -inf past each row's end serves torch.topk, which takes no lengths.
    scores = torch.full((case.rows, case.width), -math.inf, dtype=torch.float32, device="cpu")
    inputs.fill_scores(case.scores, scores.data_ptr(), case.width, lengths)
    return scores


class Problem:
    """Contenders get copies of `scores`, because some write to them."""

    def __init__(self, case: Case, device: str) -> None:
        torch.manual_seed(1)
        lengths = case.row_lengths()
        self.case = case
        self.longest = max(lengths)
        self.live_bytes = 4 * sum(lengths)
        self.lengths = torch.tensor(lengths, dtype=torch.int32, device=device)
        self.scores = _scores(case, lengths).to(device)
        pages = math.ceil(case.width * case.pool_size / PAGE_SIZE)
        shuffled = torch.randperm(case.rows * pages, device=device)
        self.page_table = shuffled.int().view(case.rows, pages)
        self._entry_of_page = shuffled.argsort()
        self._best: dict[int, torch.Tensor] = {}

    def new_out(self, k: int) -> torch.Tensor:
        return self.lengths.new_empty(self.case.rows, k * self.case.pool_size)

    def _untranslate(self, out: torch.Tensor) -> torch.Tensor:
        """-1 stays -1, and a slot that the row does not own becomes -2."""
        rows, pages = self.page_table.shape
        page = out // PAGE_SIZE
        first_entry = torch.arange(rows, device=out.device)[:, None] * pages
        column = self._entry_of_page[page.clamp(0, rows * pages - 1)] - first_entry
        is_owned = (page >= 0) & (page < rows * pages) & (column >= 0) & (column < pages)
        indices = torch.where(is_owned, column * PAGE_SIZE + out % PAGE_SIZE, -2)
        return torch.where(out == -1, -1, indices)

    def mistake(self, out: torch.Tensor, k: int, paged: bool) -> str | None:
        """None if each row holds a top k, in any order and with any choice among ties."""
        rows, pool_size = self.case.rows, self.case.pool_size
        if out.shape != (rows, k * pool_size):
            return f"the output's shape is {tuple(out.shape)}"
        tokens = self._untranslate(out.long()) if paged else out.long()
        tokens = tokens.sort(descending=True).values.view(rows, k, pool_size)
        indices = tokens[:, :, 0] // pool_size
        is_live = torch.arange(k, device=out.device) < self.lengths[:, None]
        is_inside = (indices >= 0) & (indices < self.lengths[:, None])
        whole_pools = indices[:, :, None] * pool_size + torch.arange(
            pool_size - 1, -1, -1, device=out.device
        )
        if k not in self._best:
            self._best[k] = self.scores.topk(k).values
        values = self.scores.gather(1, indices.clamp(0, self.case.width - 1))
        values = values.masked_fill(~is_live, -math.inf).sort(descending=True).values
        flaws = {
            "an index that is missing or outside the row": is_live & ~is_inside,
            "padding that is not -1": ~is_live & (tokens != -1).any(2),
            "an index twice": is_live[:, 1:] & (indices[:, 1:] == indices[:, :-1]),
            "an incomplete pool": is_live & (tokens != whole_pools).any(2),
            "a score that is not among the best": values != self._best[k],
        }
        has_flaw = torch.stack([flaw.any(1) for flaw in flaws.values()], 1).cpu()
        if not has_flaw.any():
            return None
        row, flaw = has_flaw.nonzero()[0].tolist()
        return (
            f"row {row}, of length {int(self.lengths[row])}, has {list(flaws)[flaw]}"
            f" ({int(has_flaw.any(1).sum())} of {rows} rows are wrong)"
        )
