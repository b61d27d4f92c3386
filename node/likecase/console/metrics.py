"""The node's figures for Prometheus. They are read from the home at each scrape, and name no patient."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from likecase.console import overview
from likecase.kinds.registry import all_kinds
from likecase.pipeline.health import PROBLEM_NAMES
from likecase.pipeline.status import Status

_FIGURES = {
    "instances": "Objects held.",
    "set_aside": "Held objects that are damaged or of no use.",
    "pending": "Objects, jobs and deliveries still to do.",
    "parked": "Jobs that wait for something outside the node.",
    "failed": "Objects, jobs and deliveries that failed.",
    "answers": "Answers kept.",
    "free_disk_bytes": "Free space in the home's file system.",
}


@dataclass(frozen=True)
class _Figures(Collector):
    status: Status

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now, peers = overview.summary(self.status), overview.peers(self.status.database, self.status.settings)
        yield GaugeMetricFamily("likecase_healthy", "1 if the node has no fault.", value=now["healthy"])
        present = {problem["name"] for problem in now["problems"]}
        yield _by("name", "problem", "1 for each fault or warning.", {name: name in present for name in PROBLEM_NAMES})
        up = {peer.ae_title: not peer.down_since for peer in peers if peer.down_since or peer.last_reached}
        yield _by("peer", "peer_up", "1 if a peer answered when it was last called.", up)
        yield _by("outcome", "hl7_messages", "HL7 messages by their outcome.", now["hl7_messages"])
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


def exposition(status: Status) -> bytes:
    """The figures in Prometheus's text format."""
    registry = CollectorRegistry()
    registry.register(_Figures(status))
    return generate_latest(registry)
