"""Each operator's axes and legal shapes."""

from gen.ops import indexer, tools, topk
from gen.variants import ANY_K

# Tables of format 1 name no operator, and belong to the first.
OPERATORS = (topk.OPERATOR, indexer.OPERATOR)
WITH_TOOLS = (*OPERATORS, tools.OPERATOR)

KS = (*sorted({k for operator in OPERATORS for k in operator.ks}), ANY_K)
