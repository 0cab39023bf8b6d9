"""A fleet: many sensors and one centre, joined by NATS JetStream over mutual TLS.

- Sensors report into one work queue, from a spool that is filled in the same transaction as their
  own knowledge base. Delivery is at least once and every write can be repeated, so whatever is
  killed, each incident is stored once.
- A message does not say who sent it. Its subject does, and the broker lets a certificate use only
  its own. Sensors live in an account without JetStream, so they cannot touch the queues.
- The centre publishes state, not commands: a few signed notices, of which the broker keeps the
  latest. A sensor that was away reads them again and has missed nothing.
- Every worker of the centre stores. The one that holds a lease also analyses, from memory that it
  can rebuild from the database.

The six roles: acquisition and perception are the sensor with its `agent`; the junction, analyzer,
status and management are the modules of those names in `centre`.
"""
