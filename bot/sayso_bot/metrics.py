"""Prometheus metrics. No label names a person, an agent or anything from a request."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

QUICK = (0.005, 0.025, 0.1, 0.5, 1, 5, 30, 300, 3600)
HUMAN = (5, 30, 120, 600, 3600, 4 * 3600, 24 * 3600, 72 * 3600)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.open = Gauge("sayso_open_requests", "Requests that wait for an answer.", registry=registry)
        self.queued = Gauge(
            "sayso_queued_messages", "Messages that no replica has dealt with.", registry=registry
        )
        self.oldest = Gauge("sayso_oldest_open_seconds", "Age of the oldest open request.", registry=registry)
        self.up = Gauge(
            "sayso_platform_up", "0 while a platform is in trouble.", ["platform"], registry=registry
        )
        self.decisions = Counter("sayso_decisions", "Requests closed.", ["status", "by"], registry=registry)
        self.set_aside = Counter("sayso_set_aside", "Queue messages that made no sense.", registry=registry)
        self.failures = Counter(
            "sayso_delivery_failures", "Failed platform calls.", ["platform"], registry=registry
        )
        self.throttled = Counter(
            "sayso_throttled",
            "Calls put off by our pacing or a 429.",
            ["platform", "cause"],
            registry=registry,
        )
        self.to_card = Histogram(
            "sayso_time_to_card_seconds", "Ask to first card.", buckets=QUICK, registry=registry
        )
        self.to_answer = Histogram(
            "sayso_time_to_answer_seconds", "Ask to a person's answer.", buckets=HUMAN, registry=registry
        )
