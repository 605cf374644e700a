"""Times topkgen beside other libraries' top-k: `python -m src.tools.bench.peers --help`."""
