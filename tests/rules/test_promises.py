"""Whatever happens in whatever order: it fails closed, what is shown runs once, and there is one decision."""

import tomllib
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from sayso_core.change import Change, Setup
from sayso_core.due import revisit
from sayso_core.model import short_hash
from sayso_core.people.errors import ClickRefused, FormError
from sayso_core.policy.gates import Gates
from sayso_core.policy.in_force import adopt_rules
from sayso_core.protocol import messages
from sayso_core.protocol.ask import Ask, Plan
from sayso_core.requests.answer import approve, decline, edit, pass_to
from sayso_core.requests.assign import unreachable
from sayso_core.requests.batches import Batch
from sayso_core.requests.receive import receive
from sayso_core.requests.request import Request
from sayso_core.stored import encode
from sayso_core.transaction import apply

ANA, BEN, CY, DEE, EVE = PEOPLE = [f"{name}@example.com" for name in ("ana", "ben", "cy", "dee", "eve")]
HOUR = 3600
FILE = f"""
[gates.refund]
daily_total = 60
expires_in = "4h"
valid_for = "2h"
on_timeout = "escalate"
deputy = "{DEE}"
tiers = [
  {{ field = "amount", below = 50, decide = "approve" }},
  {{ field = "amount", up_to = 200 }},
  {{ field = "amount", up_to = 5000, reviewers = ["{BEN}", "{CY}"], quorum = 2 }},
]
[gates.drop]
permanent = true
self_approval = false
valid_for = "2h"
reviewers = ["{ANA}", "{BEN}"]
[gates.post]
expires_in = "4h"
valid_for = "2h"
on_timeout = "proceed"
"""
RULES, GATES = Setup(), Gates.model_validate(tomllib.loads(FILE))
people, picks = st.sampled_from(PEOPLE), st.integers(0, 50)
amounts = st.sampled_from([120, 900, 49, 900, 40, 9000, -1])
gates = st.sampled_from(["refund", "refund", "refund", "drop", "post"])
extras = st.sampled_from(
    [{}] * 4
    + [{"key": "k"}, {"key": "k", "replace": True}, {"key": "k", "replace": True}, {"target": "Visa"}]
    + [
        {"reviewers": [EVE]},
        {"reviewers": [BEN, CY]},
        {"deputy": EVE},
        {"expires_in": 60},
        {"valid_for": "9d"},
    ]
)
clicks = {"pick": picks, "who": st.none() | st.none() | people, "lag": st.sampled_from([0, 0, 0, 0, 1, -1])}
reached = Counter()
parsed = lru_cache(256)(Request.decode)


class Promises(RuleBasedStateMachine):
    """Keeps its own account of who said what, and holds every commit against that."""

    def __init__(self):
        super().__init__()
        self.now, self.serial = 1.8e9, count()
        self.records, self.answers, self.ids, self.sent = {}, {}, [], []
        self.yeses, self.noes, self.shown, self.verdicts, self.claims = {}, set(), set(), {}, {}
        self.decided = Counter()
        self.act(lambda change: adopt_rules(change, GATES, {}))

    def act(self, work):
        change = Change(self.now, RULES, self.records.get)
        result = apply(change, work)
        self.records |= {name: record and encode(record) for name, record in change.written.items()}
        self.answers |= {id: answer for (_, id), answer in change.answers.items()}
        for _, event in change.events:
            if event["event"] == "decided":
                self.decided[self.life(change.get(Request, event["request"]))] += 1
        return result

    def life(self, request):
        """`replace` may ask again under the id of a request that nobody answered."""
        return request.id, request.message

    def get(self, id):
        return parsed(self.records[f"request:{id}"])

    def pick(self, number, wanted=lambda request: not request.verdict):
        """Mostly a request on which the step can do something."""
        everything = [self.get(id) for id in self.ids]
        pool = (number < 40 and list(filter(wanted, everything))) or everything
        return pool[number % len(pool)]

    def mint(self):
        return short_hash(str(next(self.serial)))

    def send(self, message, agent="support"):
        self.act(lambda change: receive(change, agent, message, self.now))
        self.sent.append((agent, message))
        return self.answers.get(messages.receipt_id(message.mid))

    def item(self, gate, amount, extra):
        ask = Ask(
            title="Do it", payload={"amount": amount}, gate=gate, author=ANA, editable=["amount"], **extra
        )
        seed = short_hash(ask.key, ask.fingerprint()) if ask.key else self.mint()
        if (id := messages.ticket_id("support", seed)) not in self.ids:
            self.ids.append(id)
        return {"seed": seed, "ask": ask}

    @initialize(extra=extras, delivery=st.booleans())
    def open_one_at_each_gate(self, extra, delivery):
        for gate in GATES.gates:
            self.ask(gate, 900, extra)
        self.ask("refund", 40, {})
        self.wait(0.1, delivery, timers=False)

    @rule(gate=gates, amount=amounts, extra=extras)
    def ask(self, gate, amount, extra):
        self.send(messages.Submit(mid=self.mint(), **self.item(gate, amount, extra)))

    @rule(
        gate=gates, pair=st.tuples(amounts, amounts), extra=extras, on=st.sampled_from(["halt", "escalate"])
    )
    def batch(self, gate, pair, extra, on):
        items = [self.item(gate, pair[0], extra), self.item(gate, pair[1], {})]
        plan = Plan(on_reject=on)
        self.send(
            messages.SubmitBatch(mid=self.mint(), seed=self.mint(), title="All", plan=plan, items=items)
        )

    def click(self, verb, pick, who, lag, *more):
        request = self.pick(pick)
        who = who or (request.holders() or [ANA])[0]

        def press(change):
            with suppress(ClickRefused):
                verb(change, change.get(Request, request.id), who, request.revision - lag, *more)
                return True

        with suppress(FormError):
            if self.act(press):
                assert lag == 0 and who in request.holders() and not request.verdict
                return request, who
        return None, None

    @rule(**clicks, times=st.integers(1, 3))
    def approve(self, pick, who, lag, times):
        for _ in range(times):
            request, by = self.click(approve, pick, who, lag)
            if request:
                seen = (self.life(request), request.revision, request.ask.payload["amount"])
                self.yeses.setdefault(seen, set()).add(by)

    @rule(**clicks)
    def decline(self, pick, who, lag):
        if request := self.click(decline, pick, who, lag)[0]:
            self.noes.add(request.id)

    @rule(**clicks, amount=amounts)
    def edit(self, pick, who, lag, amount):
        self.click(edit, pick, who, lag, {"amount": amount})

    @rule(**clicks, to=people)
    def pass_on(self, pick, who, lag, to):
        self.click(pass_to, pick, who, lag, to)

    @rule(pick=picks, who=people)
    def absent(self, pick, who):
        id = self.pick(pick).id
        self.act(lambda change: unreachable(change, change.get(Request, id), who, "has left"))

    @rule(pick=picks, agent=st.sampled_from(["support", "other"]))
    def cancel(self, pick, agent):
        before = self.pick(pick)
        receipt = self.send(messages.Cancel(mid=self.mint(), id=before.id), agent)
        assert agent == "support" or (receipt.decision is None and self.get(before.id) == before)

    @rule(hours=st.sampled_from([0.1, 3, 5, 5, 26]), delivery=st.booleans(), timers=st.booleans())
    def wait(self, hours, delivery, timers):
        for id in self.ids if delivery else ():
            self.act(lambda change, id=id: self.deliver(change, change.get(Request, id)))
        end = self.now + hours * HOUR
        deadlines = {self.get(id).deadline or end for id in self.ids}
        for moment in sorted({end} | {at for at in deadlines if timers and self.now < at < end}):
            self.now = moment
            for name in [name for name in self.records if timers and name.startswith(("request", "batch"))]:
                self.act(lambda change, name=name: revisit(change, name, "clock"))

    def deliver(self, change, request):
        for person in request.holders():
            request.outbox.shown.setdefault(person, self.now)
            change.put(request)
            self.shown.add(self.life(request))

    @rule(pick=picks, agent=st.sampled_from(["support", "support", "other"]))
    def claim(self, pick, agent):
        request = self.pick(pick, lambda request: request.verdict and request.verdict.status == "approved")
        message = messages.Claim(mid=self.mint(), id=request.id)
        receipt = self.send(message, agent)
        if receipt.error is None and receipt.decision is None:
            assert agent == "support" and request.id not in self.claims
            assert self.answers[request.id].approved and self.now <= request.verdict.at + 2 * HOUR
            batches = Change(self.now, RULES, self.records.get).all(Batch, request.batches)
            assert not any(batch.halted for batch in batches)
            self.claims[request.id] = message.mid
            reached["claim"] += 1

    @rule(pick=picks, outcome=st.sampled_from(["done", "failed"]))
    def report(self, pick, outcome):
        id = self.pick(pick, lambda request: request.claim).id
        claim = self.claims.get(id, self.mint())
        self.send(messages.Report(mid=self.mint(), id=id, claim=claim, outcome=outcome))

    @rule()
    def repeat_the_last_message(self):
        agent, message = self.sent[-1]
        self.send(message, agent)

    @invariant()
    def promises_hold(self):
        requests = [self.get(id) for id in self.ids]
        for request in requests:
            self.one_decision(request)
            if request.ask.gate == "drop":
                assert set(request.holders()) <= {BEN}
            elif request.ask.gate == "refund" and request.ask.payload["amount"] > 200:
                assert set(request.holders()) <= {BEN, CY, DEE}
            assert (request.claim and request.claim.id) == self.claims.get(request.id)
        approved = [r for r in requests if r.verdict and r.verdict.status == "approved"]
        for request in approved:
            self.earned(request)
        assert sum(request.ask.key == "k" for request in approved) <= 1
        automatic = [r for r in approved if r.verdict.by == "policy"]
        today = [r.ask.payload["amount"] for r in automatic if r.verdict.at > self.now - 24 * HOUR]
        assert sum(today) <= 60

    def one_decision(self, request):
        verdict, answer = request.verdict, self.answers.get(request.id)
        assert getattr(answer, "status", None) == getattr(verdict, "status", None)
        assert self.decided[self.life(request)] == bool(verdict)
        assert self.verdicts.get(self.life(request), verdict) == verdict
        assert self.verdicts.get(request.id, verdict) == verdict
        if verdict:
            self.verdicts[self.life(request)] = verdict
            assert answer.payload == (request.ask.payload if verdict.status == "approved" else None)
            if verdict.status in ("approved", "declined"):
                self.verdicts[request.id] = verdict

    def earned(self, request):
        gate, amount, by = request.ask.gate, request.ask.payload["amount"], request.verdict.by
        yes = self.yeses.get((self.life(request), request.revision, amount), set())
        reached[by] += 1
        assert request.id not in self.noes
        if by == "policy":
            assert gate == "refund" and 0 <= amount < 50 and not request.ask.reviewers
        elif by == "timeout":
            assert gate == "post" and self.life(request) in self.shown and not request.edited
            assert 0 <= request.verdict.at - (request.created + 4 * HOUR) <= 60
        elif gate == "refund" and amount > 200:
            reached["quorum"] += 1
            assert amount <= 5000 and len(yes) == 2 and yes <= {BEN, CY, DEE}
        else:
            assert yes == {BEN} if gate == "drop" else yes
            assert gate != "refund" or amount >= 0


def test_the_first_three_promises_hold_in_any_order():
    run_state_machine_as_test(Promises, settings=settings(max_examples=200, stateful_step_count=25))
    assert set(reached) == {"policy", "reviewer", "timeout", "quorum", "claim"}
