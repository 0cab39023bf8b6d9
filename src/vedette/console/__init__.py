"""The web console: live views of a knowledge base, and the JSON API behind them.

- It is a process of its own, and shares only the database with sensors. It never touches the
  firewall: it leaves orders, which a sensor weighs against its own rules of safety.
- Each module in `views` has one subject: a function that reads it, the page that shows the result
  and the API routes that give or change it. Pages only read. Their buttons call the API.
- Every route is a `Guarded` one, which checks the caller's role before it reads a byte of the body.
  A route that names no role is for administrators.
- A page stays live by asking for a cheap mark of change, and fetching itself again when it moves.
"""
