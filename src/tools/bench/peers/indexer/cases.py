"""The indexer's cases of `topkgen bench`, and who runs them. Needs no PyTorch."""

from typing import NamedTuple

from .. import inputs

K = 2048
# DeepGEMM alone, and then top-k; topkgen's two calls; and the second with little workspace.
CONTENDERS = ("deepgemm", "pair", "index_scores", "index_topk", "index_topk_64mib")
DEEPGEMMS = {"deepgemm", "pair"}


class Case(NamedTuple):
    suite: str
    phase: str
    heads: int
    requests: int
    rows: int
    keys: int
    lengths: str
    request_keys: tuple[int, ...]

    def __str__(self) -> str:
        return (
            f"{self.phase} {self.requests}x{self.request_rows}x{self.keys} h{self.heads}"
            f"{'' if self.lengths == 'full' else f' {self.lengths}'}"
        )

    @property
    def request_rows(self) -> int:
        return self.rows // self.requests

    @property
    def is_decode(self) -> bool:
        return self.phase == "decode"

    @property
    def is_dense(self) -> bool:
        return self.phase == "prefill"

    def row_lengths(self) -> list[int]:
        """A request's rows are its newest tokens."""
        later_rows = range(self.request_rows - 1, -1, -1)
        return [keys - later for keys in self.request_keys for later in later_rows]


def all_cases() -> list[Case]:
    return [Case._make((*case, tuple(keys))) for case, keys in inputs.index_cases().items()]
