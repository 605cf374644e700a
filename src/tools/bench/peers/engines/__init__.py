"""One indexer step through an engine's own Python, stock and with the plugin.

Each engine's module has `CASES`, by name, `start()` and `layers_for(name)`. That returns a pass
over layers with keys of their own, which gives the last one's slots, and the number of layers.
"""

PAGE = 64
DECODE_LAYERS, PREFILL_LAYERS = 16, 2
