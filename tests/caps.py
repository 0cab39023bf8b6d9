"""Caps on the memory and CPU time of a command that is given hostile input."""

import resource


def capped(megabytes=500, seconds=10):
    """For `preexec_fn`."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))

    return cap
