"""The kernels of `topkgen bench` and `topkgen verify`, which only the command line holds."""

from gen.variants import Level, Operator, Pdl, shapes

OPERATOR = Operator(
    "tools",
    in_library=False,
    levels=(
        Level("floor", shapes((1024, 0, 1)), specialised=False, pdl=Pdl.WITH),
        Level("flat_floor", shapes((1024, 0, 1)), specialised=False, pdl=Pdl.WITH),
        Level("stress", shapes((256, 0, 1)), specialised=False, pdl=Pdl.WITH),
        Level("meet", shapes((1024, 0, 1)), specialised=False, pdl=Pdl.WITHOUT),
    ),
)
