"""The words that every other package shares: plain data and small pure functions, with no I/O."""
