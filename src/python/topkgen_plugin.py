"""The entry points that engines load. Without $TOPKGEN_PLUGIN, they import nothing of topkgen."""

import os
import traceback

VARIABLE = "TOPKGEN_PLUGIN"
ENGINES = ("sglang", "vllm")
_RAY_PREFIXES = "VLLM_RAY_EXTRA_ENV_VAR_PREFIXES_TO_COPY"
_OFF, _ON = ("", "0", "off", "false", "no"), ("1", "on", "true", "yes")


def setting() -> str | None:
    """What the variable asks for: "all", "topk" or None."""
    text = os.environ.get(VARIABLE, "")
    word = text.strip().lower()
    if word not in (*_OFF, *_ON, "topk"):
        raise SystemExit(f"topkgen: {VARIABLE} is {text!r}, but must be 0, 1 or topk")
    return None if word in _OFF else "all" if word in _ON else word


def _load(engine: str) -> None:
    if (mode := setting()) is None:
        return
    try:
        from topkgen import plugins

        plugins.install(plugins.engine(engine), scoring=mode == "all")
    except Exception as error:
        # SGLang would only log an Exception, and serve without the plugin.
        traceback.print_exc()
        raise SystemExit(f"topkgen: the plugin could not start: {error}") from error


def sglang() -> None:
    _load("sglang")


def vllm() -> None:
    _load("vllm")
    # Ray's actors get only the variables that vLLM knows of.
    copied = os.environ.get(_RAY_PREFIXES, "").split(",")
    if setting() is not None and "TOPKGEN_" not in copied:
        os.environ[_RAY_PREFIXES] = ",".join(filter(None, (*copied, "TOPKGEN_")))
