import pytest

from gen.ops import KS, WITH_TOOLS, topk
from gen.targets.cuda import ARCHS
from gen.variants import ANY_K, Calls, Level, Operator, shapes

units = topk.OPERATOR.units


def test_every_unit_and_kernel_has_its_own_name():
    every = [unit for arch in ARCHS.values() for op in WITH_TOOLS for unit in op.units(arch)]
    names = [thing.name for unit in every for thing in (unit, *unit.kernels)]
    assert len(set(names)) == len(names)
    assert "sieve_k2048_sm_90a_pdl" in names


@pytest.mark.parametrize("name", ["sm_80", "sm_86", "sm_89"])
def test_no_clusters_or_pdl_before_hopper(name):
    built = units(ARCHS[name])
    levels = {"trivial", "warp", "resident", "packed", "sieve", "pool", "deep", "plan"}
    assert {unit.level.name for unit in built} == levels
    assert not any(unit.pdl for unit in built)


@pytest.mark.parametrize("name", ["sm_90a", "sm_100", "sm_110", "sm_120"])
def test_clusters_come_for_every_k_with_and_without_pdl(name):
    built = {(unit.k, unit.pdl) for unit in units(ARCHS[name]) if unit.level.name == "cluster"}
    assert built == {(k, pdl) for k in KS for pdl in (False, True)}


def test_a_subset_of_k_keeps_the_one_plan_unit():
    others = [unit for unit in units(ARCHS["sm_90a"], [512]) if unit.k != 512]
    assert [(unit.level.name, unit.k, unit.pdl) for unit in others] == [("plan", ANY_K, False)]


def test_full_units_come_once_a_level_and_only_with_any_k():
    shape = shapes((256, 4, 2))
    levels = (
        Level("plain", shape),
        Level("both", shape, full=True),
        Level("full", shape, plain=False, full=True),
    )
    operator = Operator("example", epoch=1, ks=(512,), max_k=4096, levels=levels)
    arch = ARCHS["sm_90a"]
    built = operator.units(arch)
    assert {(unit.level.name, unit.full, unit.serves) for unit in built} == {
        ("plain", False, Calls.PLAIN),
        ("both", False, Calls.PLAIN),
        ("both", True, Calls.FULL),
        ("full", True, Calls.ALL),
    }
    full = [(unit.name, unit.k, set(unit.launch_settings)) for unit in built if unit.full]
    assert full == [(f"{name}_full_sm_90a", ANY_K, {False, True}) for name in ("both", "full")]
    assert not any(unit.full for unit in operator.units(arch, [512]))
    older = [unit for unit in operator.units(ARCHS["sm_80"]) if unit.full]
    assert [unit.launch_settings for unit in older] == [(False,), (False,)]


def test_no_launch_bound_asks_for_more_threads_than_an_sm_holds():
    kernels = [kernel for unit in units(ARCHS["sm_86"]) for kernel in unit.kernels]
    assert max(kernel.threads * kernel.occupancy for kernel in kernels) == 1536
