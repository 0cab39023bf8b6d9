"""The monitoring centre.

- `home` is its folder and keys, and `broker` configures and runs `nats-server`.
- A `worker` takes reports and heartbeats from the broker and has `intake` check them, and
  `recording` store the reports.
- The worker that holds the lease is also the `leader`. It runs four of the paper's roles:
  `analyzer`, `junction`, `status` and `management`. They do no networking: each is given what was
  stored and the time, and hands back notices and alerts.
"""
