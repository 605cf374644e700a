"""Times the indexer beside DeepGEMM: `python -m src.tools.bench.peers.indexer --help`."""
