"""The words that every other package shares: plain data, with no behaviour and no I/O."""
