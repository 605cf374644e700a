"""The indexer: scores of fp8 keys, which top-k then selects among."""

from gen.variants import Level, Operator

OPERATOR = Operator(
    "indexer",
    epoch=1,
    levels=(Level("cpu_scorer", specialised=False, on_cpu=True),),
)
