"""Prometheus metrics. They need no credential, so none names a person, a group, an agent or a request."""

from functools import cache, partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

QUICK = (0.005, 0.025, 0.1, 0.5, 1, 5, 30, 300, 3600)
HUMAN = (5, 30, 120, 600, 3600, 4 * 3600, 24 * 3600, 72 * 3600)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        gauge, counter = partial(Gauge, registry=registry), partial(Counter, registry=registry)
        histogram = partial(Histogram, registry=registry)
        self.open = gauge("sayso_open_requests", "Requests that wait for an answer.")
        self.queued = gauge("sayso_queued_messages", "Messages that no replica has dealt with.")
        self.oldest = gauge("sayso_oldest_open_seconds", "Age of the oldest open request.")
        self.pauses = gauge("sayso_pauses", "Pauses in force.")
        self.up = gauge("sayso_platform_up", "0 while a platform is in trouble.", ["platform"])
        self.sources_down = gauge("sayso_group_sources_down", "Groups whose source cannot be read.")
        self.empty_groups = gauge("sayso_empty_groups", "Groups that have no members.")
        self.decisions = cache(counter("sayso_decisions", "Requests closed.", ["status", "by"]).labels)
        self.set_aside = counter("sayso_set_aside", "Queue messages that made no sense.")
        self.failures = counter("sayso_delivery_failures", "Failed platform calls.", ["platform"])
        self.throttled = counter(
            "sayso_throttled", "Calls put off by our pacing or a 429.", ["platform", "cause"]
        )
        self.to_card = histogram("sayso_time_to_card_seconds", "Ask to first card.", buckets=QUICK)
        self.to_answer = histogram("sayso_time_to_answer_seconds", "Ask to a person's answer.", buckets=HUMAN)
