"""A sensor's part in a fleet. It has one thread, and detection never waits for it.

- `reporter` fills the spool, with `probes` among the summaries, and `link` empties it.
- `follower` acts on the centre's notices. It only ever asks: blocks still pass the sensor's own
  policy, and a model becomes one more version that the operator can roll back.
- `attackers` remembers whom other sensors have proven hostile.
- `trainer` retrains when a round is called, in another process.
"""
