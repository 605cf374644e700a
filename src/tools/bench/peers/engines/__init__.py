"""One indexer step through an engine's own Python, stock and with the plugin."""
