"""The node's figures for Prometheus. They are read from the home at each scrape, and name no patient."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from likecase.console import overview
from likecase.kinds.registry import all_kinds
from likecase.pipeline.status import Status
from likecase.settings import Settings

_FIGURES = {
    "instances": "Objects held.",
    "set_aside": "Held objects that are damaged or of no use.",
    "pending": "Objects, jobs and deliveries still to do.",
    "failed": "Objects, jobs and deliveries that failed.",
    "answers": "Answers kept.",
    "free_disk_bytes": "Free space in the home's file system.",
}


@dataclass(frozen=True)
class _Figures(Collector):
    status: Status
    settings: Settings

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now, peers = overview.summary(self.status, self.settings), overview.peers(self.status.database, self.settings)
        yield GaugeMetricFamily("likecase_healthy", "1 if the node runs and has room.", value=not now["faults"])
        for name, meaning in _FIGURES.items():
            yield GaugeMetricFamily(f"likecase_{name}", meaning, value=now[name])
        yield _by("kind", "cases", "Cases in the library.", {kind: now[kind]["cases"] for kind in now["generations"]})
        for kind in all_kinds():
            if labelled := {
                count.name: now[kind.name][count.name] for count in kind.counts if count.name in kind.labels
            }:
                yield _by("label", kind.name, f"{kind.name.capitalize()} by label.", labelled)
        yield _by("kind", "generation", "The live generation of models.", now["generations"])
        for name, meaning, value in (
            ("peer_last_received_seconds", "When a peer last sent an object.", lambda peer: peer.last_received),
            ("peer_deliveries_queued", "Objects that wait to go to a peer.", lambda peer: peer.deliveries["queued"]),
            ("peer_deliveries_failed", "Objects that never reached a peer.", lambda peer: peer.deliveries["failed"]),
        ):
            yield _by("peer", name, meaning, {peer.ae_title: value(peer) for peer in peers})


def _by(label: str, name: str, meaning: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"likecase_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def exposition(status: Status, settings: Settings) -> bytes:
    """The figures in Prometheus's text format."""
    registry = CollectorRegistry()
    registry.register(_Figures(status, settings))
    return generate_latest(registry)
