"""One module per output format. Renderers see only `core`."""
