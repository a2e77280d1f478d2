"""The shared-memory side: where a tile's elements lie, how a fragment reaches them, and at what cost."""
