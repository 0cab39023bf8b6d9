"""How a detector has been doing lately."""

from dataclasses import dataclass

_HEAD_START = 5  # a detector starts as if it had been right this many times


def share_right(right: float, of: float) -> float:
    return (right + _HEAD_START) / (of + _HEAD_START)


@dataclass(frozen=True, slots=True)
class Record:
    """Counts that fade as newer ones come."""

    calls: float = 0  # windows scored
    seconds: float = 0
    claims: float = 0  # among windows that took the full chain
    upheld: float = 0  # claims that no other detector outbid

    @property
    def accuracy(self) -> float:
        return share_right(self.upheld, self.claims)
