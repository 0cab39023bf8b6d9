"""Behaviour windows: what a source, a target or a conversation has been doing lately.

- A packet updates one connection. Once a second, connections credit their windows.
- A window holds running rates and a sample of its latest connections, open ones included. The
  sample is thinned when connections come fast, so it spans seconds in a flood and a day in a slow
  scan, and one set of features serves both.
- A connection of one packet stands in for each window that holds nothing else, until a second
  packet or connection needs the window itself. Sweeps and forged traffic so cost few rows, and
  by `stand_ins` few slots of the index.
- A window that changed and holds enough evidence is copied out as a snapshot. Features, verdicts
  and incidents are computed from snapshots alone, so none depends on how packets were batched.
"""
