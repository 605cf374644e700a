"""Every top-k and logits call of the installed engines is replaced, or named in the docs."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest
import topkgen_plugin

pytest.importorskip("torch")

from topkgen import plugins
from topkgen.plugins import _calls, _source
from topkgen.plugins._survey import survey

DOCS = (Path(__file__).resolve().parents[2] / "docs/engines.md").read_text()


@pytest.fixture(scope="module", params=topkgen_plugin.ENGINES)
def engine(request):
    if importlib.util.find_spec(request.param) is None:
        pytest.importorskip(request.param)
    return plugins.engine(request.param)


def test_each_call_is_replaced_or_named_as_left_alone(engine):
    found = survey(engine, scoring=True)
    assert found.mismatches == []
    assert len(found.replaced) > 10
    assert str(engine) == engine.tested
    section = re.search(rf"^### Left alone in {engine.title}\n(.*?)^#", DOCS, re.M | re.S)[1]
    named = re.findall(r"`([^`]+)`", "".join(re.findall(r"^\| (`.*?) \|", section, re.M)))
    assert sorted(named) == sorted(each for group in engine.left_alone.values() for each in group)


def test_no_pattern_is_stale(engine):
    calls = [
        call for call, _ in _calls.calls_in(_source.folder_of(engine.package), engine.sparse_code)
    ]
    patterns = [
        *engine.unrelated,
        *(each for group in engine.left_alone.values() for each in group),
    ]
    assert [each for each in patterns if not any(call.matches(each) for call in calls)] == []


def doctor(environment, *options):
    command = [sys.executable, "-m", "topkgen", "doctor", *options]
    report = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
    return report.replace(",\n      ", ", ")


def test_the_doctor_lists_them(installed):
    for package in (*topkgen_plugin.ENGINES, "transformers"):
        if importlib.util.find_spec(package) is None:
            pytest.importorskip(package)
    report = doctor(installed(VLLM_PLUGINS="lora_filesystem_resolver"))
    assert "SGLang 1.0.1: with TOPKGEN_PLUGIN=1, would be switched" in report
    assert re.search(r"replaced on Hopper: .*fp8_paged_mqa_logits", report)
    assert re.search(r"left alone \(.*exchange.*\): .*dcp_fused_topk", report)
    assert re.search(
        r"vLLM 0.35.0: cannot be switched.*\n  \$VLLM_PLUGINS leaves topkgen out", report
    )
    assert re.search(r"transformers 5.27.1: .*\n.* deepseek_v32", report)

    report = doctor(installed(TOPKGEN_PLUGIN="topk"), "--calls")
    assert "vLLM 0.35.0: is switched" in report
    assert re.search(r"dsa_topk_backend.py:\d+: sgl_kernel.fast_topk_transform_fused", report)
    assert "left alone (scoring, with TOPKGEN_PLUGIN=topk)" in report
