"""The indexer: scores of fp8 keys, which top-k then selects among."""

from gen.targets.cuda import ARCHS
from gen.variants import Level, Operator, shapes

OPERATOR = Operator(
    "indexer",
    epoch=1,
    levels=(
        Level(
            "wgmma",
            shapes((384, 2, 2), (384, 4, 1), (384, 8, 1)),
            only_for=ARCHS["sm_90a"],
            specialised=False,
        ),
        Level("mma", shapes((256, 1, 1), (256, 2, 1)), specialised=False),
        Level("cpu_scorer", specialised=False, on_cpu=True),
    ),
)
