"""Exact, repeatable top-k of score rows, and the indexer, for PyTorch, NumPy and CuPy arrays."""

from topkgen._api import plan, topk
from topkgen._index import index_scores, index_topk
from topkgen._native import configure, version

__version__: str = version()

__all__ = ["__version__", "configure", "index_scores", "index_topk", "plan", "topk"]
