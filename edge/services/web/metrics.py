"""The daemon's figures for Prometheus."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from edge_ne.edge.engine.view import Snapshot
from edge_ne.edge.services.web.view import UnavailableError, View

_MOST_RULES = 200  # Each is two series in the scraper's memory.
_FROM_STATUS = (
    (CounterMetricFamily, "events", "Distinct events accepted."),
    (CounterMetricFamily, "rejected", "Bad messages and rows."),
    (CounterMetricFamily, "refused_expectations", "Expectations not opened because of limits.expectations."),
    (CounterMetricFamily, "evicted_types", "Types dropped because of limits.types."),
    (CounterMetricFamily, "failures", "Errors in parts of edge-ne itself."),
    (GaugeMetricFamily, "types", "Event types known."),
    (GaugeMetricFamily, "rules", "Confirmed and hand-written rules."),
    (GaugeMetricFamily, "alerting_rules", "Rules that may alert."),
    (GaugeMetricFamily, "unheard_rules", "Written rules with a name that has never come."),
    (GaugeMetricFamily, "incidents", "Open incidents."),
    (GaugeMetricFamily, "frozen", "1 while what is normal is frozen."),
    (GaugeMetricFamily, "expectations", "Open expectations, the overdue ones included."),
    (GaugeMetricFamily, "overdue", "Heads that have raised an alert and are still missing."),
)


class Metrics(Collector):
    def __init__(self, view: View) -> None:
        self._view = view
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        view = self._view
        with suppress(UnavailableError):  # A stuck daemon is when the figures below matter most.
            yield from self._learning(view.snapshot())
        yield GaugeMetricFamily("edge_ne_healthy", "1 when /healthz passes.", view.problem() is None)
        yield GaugeMetricFamily(
            "edge_ne_connected", "1 when the broker is there.", view.daemon.connection.connected
        )
        yield GaugeMetricFamily(
            "edge_ne_loop_age_seconds", "Since the loop last went round.", view.silent_for
        )
        alerts = CounterMetricFamily("edge_ne_alerts", "Alerts since the daemon started.", labels=["kind"])
        for kind, count in list(view.alert_counts.items()):
            alerts.add_metric([kind], count)
        yield alerts

    def _learning(self, snapshot: Snapshot) -> Iterator[Metric]:
        status = snapshot.status
        about = {"device": self._view.daemon.device, "provider": status.provider, "version": status.version}
        yield InfoMetricFamily("edge_ne", "The device, its provider and its release.", about)
        for family, name, meaning in _FROM_STATUS:
            yield family(f"edge_ne_{name}", meaning, getattr(status, name))
        yield GaugeMetricFamily(
            "edge_ne_offline_sources", "Sources that are offline.", len(snapshot.site.offline)
        )
        labels = ["rule", "body", "head"]
        lag = GaugeMetricFamily("edge_ne_rule_lag_seconds", "An alerting rule's usual lag.", labels=labels)
        confidence = GaugeMetricFamily(
            "edge_ne_rule_confidence", "Its share of bodies answered.", labels=labels
        )
        for rule in islice((rule for rule in snapshot.rules if rule.id in snapshot.alerting), _MOST_RULES):
            lag.add_metric([rule.id, rule.body, rule.head], rule.lag)
            if not rule.manual:
                confidence.add_metric([rule.id, rule.body, rule.head], rule.confidence)
        yield from (lag, confidence)
