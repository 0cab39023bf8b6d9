"""The knowledge base: what was seen, what was decided and what it cost.

- Incidents, responses, risk and resource use are rows of a database: SQLite in the state folder,
  or PostgreSQL. Each kind has a module of functions that take a connection, so that a caller
  chooses what makes one transaction.
- Scored windows are many, so they are Parquet files. A traffic number joins a window's behaviour
  to its detection result, to the resources spent on it and to its incident.
- Every row names its origin, a site and a sensor, and every write can be repeated without effect.
  Many sensors can share a database, and a message may safely arrive twice or late.
- Whatever a sensor announces is first appended to a journal, which outlives both the process and
  an outage of the database.

Importing this package loads nothing: SQLAlchemy and Polars come with the modules that need them.
"""
