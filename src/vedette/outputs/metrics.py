"""A sensor's heartbeat as Prometheus metrics."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.process_collector import ProcessCollector
from prometheus_client.registry import Collector

from vedette.config.endpoints import split_endpoint
from vedette.errors import VedetteError, explain
from vedette.records.health import Status
from vedette.records.taxonomy import Family
from vedette.records.times import SECOND

_LINK_COUNTERS = {
    "packets": "Packets captured.",
    "bytes": "Bytes captured, as whole frames.",
    "dropped": "Packets lost before detection.",
    "skipped": "Frames that are not IP or ARP, or are malformed.",
}


class StatusCollector(Collector):
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        for name, text in _LINK_COUNTERS.items():
            counts = {link.name: getattr(link, name) for link in status.links}
            yield _labelled(CounterMetricFamily, name, text, "interface", counts)
        begun = {family.value: status.incidents.get(family, 0) for family in Family}
        yield _labelled(CounterMetricFamily, "incidents", "Incidents begun.", "family", begun)
        text = "Time spent in the gate and in each detector."
        yield _labelled(CounterMetricFamily, "detector_seconds", text, "detector", status.seconds)
        blocks = {"decided": status.decided_blocks, "enforced": status.enforced_blocks}
        yield _labelled(GaugeMetricFamily, "blocks", "Active blocks.", "state", blocks)
        faults = GaugeMetricFamily("vedette_fault", "A present fault.", labels=["kind", "subject"])
        for fault in status.faults:
            faults.add_metric([fault.kind, fault.subject], 1)
        yield faults
        for name, text, value in (
            ("healthy", "1 if the sensor has no fault.", not status.faults),
            ("open_incidents", "Incidents still going on.", status.open_incidents),
            ("risk", "The network's risk, from 0 to 1.", status.risk),
            ("heartbeat_timestamp_seconds", "When these were measured.", status.time / SECOND),
        ):
            yield GaugeMetricFamily(f"vedette_{name}", text, value)


def _labelled(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    text: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    metric = kind(f"vedette_{name}", text, labels=[label])
    for key, value in values.items():
        metric.add_metric([key], value)
    return metric


@contextmanager
def serving_metrics(address: str, status: Callable[[], Status]) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(StatusCollector(status))
    ProcessCollector(registry=registry)
    host, port = split_endpoint(address)
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise VedetteError(f"cannot serve metrics on {address}: {explain(error)}") from error
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
