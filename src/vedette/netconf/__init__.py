"""Window features as NETCONF notifications (RFC 5277) over SSH (RFC 6242).

- `framing`, `messages`, `session` and `windows` are the protocol, and do no I/O.
- `publisher` is the sensor's server, and `subscriber` a knowledge base's client. Each side knows
  the other's key, caps the size of what it reads, and refuses any DTD.
- Detection never waits for a subscriber: windows are left out, and counted.
"""
