"""Times the drop-in beside torch.topk: `python -m src.tools.bench.peers.dropin --help`."""
