"""The fault run. docs/contributors/faults.md has its commands and figures.

The seed fixes the requests, the clicks and the order of the faults, but not how they interleave.

What runs: three bots behind a load balancer, two workers, and a Redis primary with a replica and three
sentinels. Four agent processes, two on Redis and two on HTTP, ask 40 people 50 times a second, with pacing
off. A quarter of the requests are asked and claimed by two processes at once. People click once, twice, or
Approve and Decline together, and some requests are cancelled or expire under the click. A tenth are for a
group of four, of whom one is replaced every half second. Every few seconds an operator pauses one agent, or
all, for up to a second. `sayso erase` runs on finished requests, and every second run is killed and repeated.

The faults come in three lanes at once:

- Redis: `kill -9` of the primary, and of both servers; a forced failover; a failover to a server that lacks
  six seconds of writes; dropped connections; silently stalled connections; a flushed script cache.
- Processes: `kill -9` of bots, workers and agents; SIGTERM of bots.
- Platforms: 429, 503, hangs and lost replies from both; Socket Mode disconnects; a rotated Teams signing key.

The checker verifies the audit log's signatures, and looks for these violations:

- Lost: a request has no decision, an agent never got its answer, or an approval never ran or has no outcome.
- Contradictory: an agent, a card, an acknowledged click or an action disagrees with the log.
- Run twice: an action ran twice, or was claimed twice.
- Paused: the log has a yes, an approval or a claim between a pause of that agent and its end.
- Decided by a non-member: by the log's own record of the group, the voter was not in it at their vote.
- Live buttons: a closed request has a card with buttons, other than Revoke before the outcome. Teams twins
  are touched first.
- Posted twice: a request has more cards in Slack than people were asked.
- Not erased: erased text is in the log, a record or a Slack card, or an earlier head no longer verifies.

The failover that loses writes comes once, in runs of over 500 requests. People then answer every card again,
whatever it warns of. The requests that were under way are counted apart, and checked only for running twice.

Last, a private and an outside Redis are each killed in the middle of a 20 MB commit: see torn.py.
"""
