"""Times topkgen beside other libraries' top-k: `python -m src.bench.peers --help`."""
