"""Top-k of score rows."""

from gen.variants import Level, Operator, Pdl, shapes

OPERATOR = Operator(
    "topk",
    epoch=2,
    ks=(512, 1024, 2048),
    max_k=4096,
    levels=(
        Level("trivial", shapes((256, 0, 6))),
        Level(
            "warp",
            shapes((128, 1, 12), (128, 2, 10), (128, 3, 8), (128, 4, 8)),
            plain=False,
            full=True,
        ),
        Level("resident", shapes((256, 4, 4), (512, 4, 2), (1024, 4, 1)), full=True),
        Level("packed", shapes((256, 4, 6), (512, 4, 3))),
        Level(
            "cluster",
            shapes((256, 2, 4), (256, 4, 4), (512, 4, 2), (1024, 4, 1)),
            needs_clusters=True,
            full=True,
        ),
        Level("sieve", shapes((256, 4, 3), (384, 4, 2), (512, 4, 1)), full=True),
        Level("pool", shapes((256, 4, 2), (512, 4, 1)), full=True),
        Level("deep", shapes((1024, 4, 1)), plain=False, full=True),
        Level("plan", shapes((1024, 0, 1)), specialised=False, pdl=Pdl.WITHOUT, on_cpu=True),
        Level("cpu", on_cpu=True),
    ),
)
