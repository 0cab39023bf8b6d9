"""Management: the defence policy, the training schedule, certificates and operators' orders."""

from collections import defaultdict

from sqlalchemy import Connection, delete, select

from vedette.config.fleet import CentreSettings
from vedette.fleet import subjects as s
from vedette.fleet.centre.home import Home
from vedette.fleet.centre.status import Condition
from vedette.fleet.certificates import Certificate
from vedette.fleet.codec import decode, encode
from vedette.fleet.notices import Defence, Orders, Renewal, Stance, Training
from vedette.knowledge.members import Member, Roster, replace_certificate
from vedette.knowledge.memos import find_memo, keep_memo
from vedette.knowledge.schema import ANY, FLEET, Origin, orders
from vedette.records.packets import SECOND
from vedette.records.responses import Order

_RELAXES_AT = 0.8  # of the risk at which a stance was taken, so that it does not flutter
_DEFENCE_LIFE = 3600 * SECOND
_MOST_ORDERS = 2000  # in one notice; the rest follow
_RENEWALS_AT_ONCE = 50


def stance_for(risk: float, before: Stance, settings: CentreSettings, *, blind: bool) -> Stance:
    """While `blind` to an attack that was under way, a fall in risk is not believed."""
    ranks = list(Stance)
    for stance, least in ((Stance.HIGH, settings.high_risk), (Stance.RAISED, settings.raised_risk)):
        held = ranks.index(before) >= ranks.index(stance)
        if risk >= least or (held and (blind or risk >= _RELAXES_AT * least)):
            return stance
    return Stance.NORMAL


def current_defence(connection: Connection) -> Defence:
    memo = find_memo(connection, FLEET, "defence")
    return decode(Defence, memo) if memo else Defence(1, Stance.NORMAL, 0)


def defence_with(stance: Stance, before: Defence, now: int) -> Defence:
    """The same notice for as long as it will do."""
    lasts = stance is Stance.NORMAL or before.expires - now > _DEFENCE_LIFE * 3 // 4
    return before if stance is before.stance and lasts else Defence(1, stance, now + _DEFENCE_LIFE)


def keep_defence(connection: Connection, defence: Defence, now: int) -> None:
    keep_memo(connection, FLEET, "defence", encode(defence), now)


def current_training(connection: Connection) -> Training:
    memo = find_memo(connection, FLEET, "training")
    return decode(Training, memo) if memo else Training(1)


def keep_training(connection: Connection, training: Training, now: int) -> None:
    keep_memo(connection, FLEET, "training", encode(training), now)


def call_round(connection: Connection, now: int) -> None:
    """An accuracy is only its sensor's word, so no record outlasts its round."""
    last = current_training(connection)
    keep_training(connection, Training(1, now, shared=last.shared, last_winner=last.winner), now)


def round_is_due(training: Training, settings: CentreSettings, now: int) -> bool:
    return 0 < settings.retrain_hours * 3600 * SECOND <= now - training.round


def pending_orders(connection: Connection) -> dict[str, object]:
    """Notices, by subject. An order stays until its sensor says that it has it."""
    waiting: dict[Origin, list[tuple[Order, int]]] = defaultdict(list)
    for row in connection.execute(select(orders).where(orders.c.sensor != ANY).order_by("key")):
        order = Order(row.key, row.action, row.subject, row.actor)
        waiting[Origin(row.site, row.sensor)].append((order, row.stored))
    return {
        s.post(s.for_sensor(origin), "orders"): Orders(1, tuple(some[:_MOST_ORDERS]))
        for origin, some in waiting.items()
    }


def drop_orphaned_orders(connection: Connection) -> None:
    """No sensor stands behind a sweep that the centre found."""
    connection.execute(delete(orders).where(orders.c.sensor == ANY))


def due_for_renewal(fleet: list[Condition], now: int) -> list[Member]:
    """Only sensors that are there to take it, so that the stored expiry is the true one."""
    present = (one.member for one in fleet if one.audible)
    return [one for one in present if Certificate.of(one.certificate).due(now)][:_RENEWALS_AT_ONCE]


def renew(connection: Connection, home: Home, member: Member, now: int) -> None:
    replace_certificate(connection, member, home.renewal(member, now), now)


def renewals(roster: Roster) -> dict[str, object]:
    """Notices, by subject."""
    return {
        s.post(s.for_sensor(member.origin), "certificate"): Renewal(1, member.certificate)
        for member in roster.current()
        if Certificate.of(member.certificate).issued > member.enrolled
    }
