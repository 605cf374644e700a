"""Engines' top-k calls under their own names and arguments: `sglang`, `vllm` and `flashinfer`."""
