import json

from tests.incidents import incident
from vedette.outputs.eve import alert_record, eve_line
from vedette.records.incidents import Phase


def test_an_alert_has_what_eve_readers_need():
    record = json.loads(eve_line(alert_record(incident())))
    assert record["timestamp"] == "2026-01-02T03:04:06.000000+0000"
    assert (record["src_ip"], record["dest_ip"]) == ("198.51.100.7", "192.0.2.10")
    assert record["flow_id"] < 2**51
    alert = record["alert"]
    assert (alert["signature_id"], alert["action"]) == (1_900_301, "allowed")
    assert alert["metadata"]["family"] == ["application-ddos"]
    assert alert["metadata"]["subtype"] == ["request-flood"]
    for values in alert["metadata"].values():
        assert {type(value) for value in values} == {str}


def test_what_does_not_apply_is_left_out():
    record = alert_record(incident("unknown", port=None), phase=Phase.END, blocked=True)
    assert "dest_port" not in record
    assert "mitre_technique_id" not in record["alert"]["metadata"]
    assert (record["alert"]["metadata"]["phase"], record["alert"]["action"]) == (["end"], "blocked")
