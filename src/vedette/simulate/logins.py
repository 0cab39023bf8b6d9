"""How login protocols look up to the password, for guessers and for honest users alike."""

from dataclasses import dataclass

from vedette.simulate.dice import Dice
from vedette.simulate.wire import Calls, Talk, each

_KEY_EXCHANGE = (48, 700)


@dataclass(frozen=True)
class Login:
    ports: tuple[int, ...]
    preamble: tuple[tuple[int, int], ...]  # typical request and reply sizes
    attempt: tuple[tuple[int, int], ...]  # the last reply is the verdict
    most_attempts: int  # before the server hangs up


SSH = Login(
    (22, 22, 22, 2222),
    ((24, 36), (1000, 1000), _KEY_EXCHANGE, (16, 0), (48, 48), (68, 52)),
    ((90, 60),),
    6,
)
FTP = Login((21,), ((0, 50),), ((13, 34), (15, 24)), 10)
TELNET = Login((23, 2323), ((0, 12), (24, 15), (9, 40)), ((7, 12), (9, 28)), 5)
RDP = Login((3389,), ((45, 19), (180, 1100), (320, 55)), ((95, 300), (650, 50)), 1)
SMB = Login((445, 139), ((110, 200),), ((165, 320), (480, 75)), 3)
MAIL = Login((25, 110, 143, 587), ((0, 60), (16, 150)), ((12, 18), (24, 18), (18, 50)), 3)
DATABASE = Login((3306, 1433, 5432), ((0, 80),), ((110, 80),), 1)
VNC = Login((5900, 5901), ((0, 12), (12, 2), (1, 16)), ((16, 28),), 1)
LOGINS = (SSH, SSH, SSH, SSH, FTP, FTP, FTP, TELNET, RDP, RDP, SMB, MAIL, DATABASE, VNC)


def log_in(dice: Dice, calls: Calls, login: Login, attempts: int, verdict_delay: float) -> Talk:
    """The preamble and so many attempts, in one implementation's sizes."""
    rows = each(calls)
    talk = Talk(rows[:0], 0, 0)
    work, secret_spread = dice.log(0.0003, 0.05), dice.pick((0, 0.03, 0.15))
    post_quantum = dice.chance(0.4)
    for request, reply in login.preamble:
        sizes = dice.around(1, 0.3, 2)
        if (request, reply) == _KEY_EXCHANGE and post_quantum:
            request, reply = 1200, 1550
        talk += Talk(
            rows, request * sizes[0], reply * sizes[1], 0, dice.around(work, 0.4, len(rows))
        )
    for _ in range(dice.pick((0, 0, 1, 2)) if login is SSH else 0):  # keys that are turned down
        talk += Talk(rows, dice.log(90, 500), dice.log(50, 90), 0, work)
    scale = dice.around(1, 0.25, 1)[0]
    for _ in range(attempts):
        for number, (request, reply) in enumerate(login.attempt, 1):
            delay = verdict_delay if number == len(login.attempt) else work
            secrets = dice.around(request * scale, secret_spread, len(rows))
            talk += Talk(rows, secrets, reply * scale, 0, dice.around(delay, 0.15, len(rows)))
    return talk
