"""Top-k calls under their own names and arguments: `torch`, `sglang`, `vllm` and `flashinfer`."""
