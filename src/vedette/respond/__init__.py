"""The last link of the chain: from incidents to blocks.

- `policy` says what may be blocked, and why the rest may not. It does no I/O.
- `host` finds what must never be blocked, and whether traffic passes through this machine at all.
- `nftables` makes the kernel hold a list of blocks. Every entry expires by itself, so a sensor
  that dies leaves nothing behind for long.
- `responder` keeps the list. A block is "decided" until the kernel has accepted it, and only then
  "enforced".
"""
