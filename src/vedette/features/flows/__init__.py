"""The flow meter: CICFlowMeter's columns, with the meanings of its corrected fork.

- `table` assigns packets to flows. A flow of one packet is a single cache line.
- `statistics` keeps the running sums of longer flows, and `columns` turns them into a row.
- `names` and `community` write the text columns.
- `meter` runs those kernels and gives Polars frames, which `writers` streams to a file.
"""
