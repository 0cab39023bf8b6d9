"""What each stage may look at, and which way some of it must point.

A tree will split on any accident of its training data. So each detector gets only the features
that bear on its family, and a "+" or "-" holds its score to rise or fall with that feature: more
of an attack can then never look less like one, however far beyond the training range it goes.
"""

from vedette.detect.model import GATE
from vedette.features.behaviour.catalogue import COLUMNS
from vedette.records.taxonomy import Family

_INPUTS = {
    Family.NETWORK_DDOS: """
        kind transport +connections fan +connection_rate +packet_rate +slow_packet_rate span
        pair_ports sources targets source_ports target_ports source_entropy target_entropy
        source_port_entropy target_port_entropy ttl_entropy size_entropy source_given_port
        answered +refused -exchanged -continued -unheard +abandoned spoke retried -to_group
        +fragmented reply_ratio reply_share opened_by_syn opened_by_syn_ack opened_by_reset
        +opened_oddly +bare_syn pings icmp_errors to_web to_upkeep to_low_port to_high_port
        from_low_port from_amplifier client_packets client_size size_changes turns
        messages_a_turn most_bursts novel
    """,
    Family.REFLECTION_DDOS: """
        kind transport +connections +fan +connection_rate +packet_rate +byte_rate sources
        source_ports target_ports source_port_entropy ttl_entropy size_entropy answered
        exchanged -continued spoke -to_group +fragmented reply_share opened_by_syn +to_amplifier
        +client_bytes_alike +server_bytes_alike server_size
        opened_by_syn_ack to_upkeep to_low_port +from_low_port +from_amplifier reflector
        client_size -size_changes
    """,
    Family.APPLICATION_DDOS: """
        kind +connections fan +connection_rate +slow_connection_rate +turn_rate packet_rate span
        -service_clients sources size_entropy answered exchanged continued unheard spoke -greeted
        waiting open -stalled reply_share opened_by_syn -to_login +to_web duration
        client_bytes +client_bytes_alike server_bytes +server_bytes_alike turns messages_a_turn
        first_request client_size size_changes gap bursts burst_interval burst_request
        burst_replied -burst_reply_drift +retried server_wait
    """,
    Family.LOW_RATE_DOS: """
        kind transport +connections +held span connection_rate -service_clients sources answered
        exchanged continued unheard spoke -greeted +waiting open +stalled reply_share -to_login
        +to_web duration age client_bytes +client_bytes_alike server_bytes +server_bytes_alike
        turns messages_a_turn client_size client_packets bursts most_bursts burst_interval
        burst_jitter burst_packets burst_request -burst_replied -burst_prompted -to_group
        to_upkeep size_changes first_request
    """,
    Family.BOTNET: """
        kind transport +connections +fan span -service_clients pair_ports targets target_ports
        target_subnets target_networks answered exchanged continued unheard spoke -greeted novel
        -to_group opened_by_syn to_login +to_web -to_upkeep +to_worm from_low_port duration
        duration_alike client_bytes +client_bytes_alike server_bytes +server_bytes_alike turns
        gap +gap_alike gap_exact gap_burstiness +most_bursts burst_interval burst_jitter
        burst_punctual burst_packets burst_request burst_reply -burst_request_drift
        -burst_reply_drift +burst_replied -burst_prompted server_wait
    """,
    Family.SCAN: """
        kind transport +fan connection_rate targets source_ports target_ports target_subnets
        target_networks port_given_target +ttl_entropy size_entropy -answered +refused -exchanged
        -continued -unheard +abandoned -spoke +novel to_group opened_by_syn opened_by_syn_ack
        opened_by_reset +opened_oddly +bare_syn pings icmp_errors to_login to_web to_upkeep
        to_worm +to_low_port to_high_port from_low_port from_amplifier client_packets client_size
    """,
    Family.BRUTE_FORCE: """
        kind +connections fan connection_rate -service_clients sources targets answered exchanged
        continued unheard spoke +greeted open +to_login -to_web duration +duration_alike
        client_bytes +client_bytes_alike server_bytes +server_bytes_alike turns messages_a_turn
        first_request client_size server_size gap -gap_exact +bursts burst_interval
        +server_wait +wait_share burst_jitter -burst_reply_drift burst_reply
    """,
}
_FOR_SUBTYPES_ONLY = ("receive_window", "opening_bytes")
_INPUTS_BY_STAGE = {str(family): text.split() for family, text in _INPUTS.items()}
_INPUTS_BY_STAGE[GATE] = [name for name in COLUMNS if name not in _FOR_SUBTYPES_ONLY]

# Effort, failure and sameness mark any attack. Sizes and rhythms are left out: honest programs
# have ones that no simulator foresees.
_NOVELTY_INPUTS = """
    kind transport connections fan connection_rate slow_connection_rate packet_rate turn_rate held
    service_clients sources targets target_ports target_subnets answered refused exchanged continued
    unheard abandoned spoke waiting stalled retried to_group fragmented reply_share opened_oddly
    bare_syn opened_by_syn_ack opened_by_reset to_upkeep to_login to_low_port from_low_port
    client_bytes_alike server_bytes_alike duration_alike size_changes size_entropy server_wait
    burst_replied burst_request_drift burst_reply_drift
"""
NOVELTY_INPUTS = tuple(_NOVELTY_INPUTS.split())

SUBTYPE_INPUTS = {
    Family.NETWORK_DDOS: "transport fragmented opened_by_syn",
    Family.REFLECTION_DDOS: "transport reflector",
    Family.APPLICATION_DDOS: "client_bytes client_size messages_a_turn turns first_request spoke",
    Family.LOW_RATE_DOS: """
        transport stalled continued receive_window opening_bytes first_request client_bytes
        client_size server_bytes turns messages_a_turn size_changes bursts burst_request
        burst_request_drift burst_packets
    """,
    Family.BOTNET: "kind connections most_bursts source_ports opened_by_syn",
    Family.SCAN: "kind targets target_ports",
    Family.BRUTE_FORCE: "kind targets",
}


def inputs_of(stage: str) -> tuple[tuple[str, ...], list[int]]:
    """A stage's columns, and 1, -1 or 0 for the direction of each."""
    words = _INPUTS_BY_STAGE[stage]
    directions = [{"+": 1, "-": -1}.get(word[0], 0) for word in words]
    return tuple(word.lstrip("+-") for word in words), directions
