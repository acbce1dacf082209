"""Core's rules over a dict, with a clock that the test moves. No Redis, bot or chat platform runs."""

import tomllib
from datetime import UTC
from itertools import count

from sayso.options import draft
from sayso_core.change import Change
from sayso_core.model import short_hash
from sayso_core.outbox.plan import posted
from sayso_core.outbox.platform import Ref
from sayso_core.policy.gates import Gates, Setup
from sayso_core.policy.in_force import adopt_rules
from sayso_core.protocol import messages
from sayso_core.protocol.ask import Plan
from sayso_core.requests.answer import ClickRefused, FormError, approve, decline, edit, pass_to
from sayso_core.requests.receive import apply, named, receive, revisit
from sayso_core.requests.request import Request
from sayso_core.views.card import card
from sayso_core.views.pages import Reader

ANA, BEN, CY, DEE, EVE = (f"{name}@example.com" for name in ("ana", "ben", "cy", "dee", "eve"))
MINUTE, HOUR, DAY = 60, 3600, 86400
TIERS = """tiers = [
  { field = "amount", below = 50, decide = "approve" },
  { field = "amount", up_to = 200 },
  { field = "amount", up_to = 5000, reviewers = ["Ben@Example.com"] },
]"""


class Office:
    """`lines` are the table of the gate `g`, and may go on to other tables. With none there is no file."""

    def __init__(self, *lines):
        self.now, self.settings = 1.8e9, Setup()
        self.records, self.lists, self.answers, self.events = {}, {}, {}, []
        self._serial = count()
        self.gate = "g" if lines else None
        if lines:
            self.rules(*lines)

    def act(self, rule):
        change = Change(self.now, self.settings, self.records.get)
        result = apply(change, rule)
        for name, record in change.written.items():
            self.records[name] = record and record.encode()
            self.lists[name] = record.lists() if record else {}
        self.answers |= {id: answer for (_, id), answer in change.answers.items()}
        self.events += [event for _, event in change.events]
        return result

    def rules(self, *lines):
        text = "\n".join(["[gates.g]", *lines])
        file = Gates.model_validate(tomllib.loads(text, parse_float=str))
        self.act(lambda change: adopt_rules(change, file, {"sayso.toml": text}))

    def mint(self):
        return short_hash(str(next(self._serial)))

    def send(self, message, agent="support", queued=0):
        """Deal with a message that has been in its queue for `queued` seconds. Returns any receipt."""
        self.act(lambda change: receive(change, agent, message, self.now - queued))
        return self.answers.get(messages.receipt_id(message.mid))

    def ask(self, payload=None, title="Refund", agent="support", queued=0, **options):
        message = draft(title, payload, {"gate": self.gate} | options, ANA).message
        self.send(message, agent, queued)
        return Asked(self, messages.ticket_id(agent, message.seed))

    def batch(self, payloads, seed=None, plan=None, **options):
        made = [
            draft("Item", payload, {"gate": self.gate, "key": seed and f"{seed}/{n}"} | options, ANA).message
            for n, payload in enumerate(payloads)
        ]
        items = [messages.Item(seed=message.seed, ask=message.ask) for message in made]
        seed = short_hash(seed) if seed else self.mint()
        plan = Plan(**(plan or {}))
        self.send(messages.SubmitBatch(mid=self.mint(), seed=seed, title="All", plan=plan, items=items))
        return [Asked(self, messages.ticket_id("support", item.seed)) for item in items]

    def fate(self, payload=None, **options):
        return self.ask(payload, **options).fate

    def deliver(self):
        """Post every card that is owed."""

        def post(change, name):
            record = named(change, name)
            for errand in [errand for errand in record.outbox.outgoing if errand.kind == "card"]:
                posted(change, record, errand, Ref(errand.person, self.mint()), record.outbox.card_version)

        for name in self.listed("due:outbox"):
            self.act(lambda change, name=name: post(change, name))

    def listed(self, listed):
        return {name: lists[listed] for name, lists in self.lists.items() if listed in lists}

    def wait(self, seconds):
        """Let time pass with a bot running, which does each piece of due work on time."""
        end = self.now + seconds
        while due := [(at, name) for name, at in self.listed("due:clock").items() if at <= end]:
            at, name = min(due)
            self.now, names = max(self.now, at), [name]
            if name.startswith("sweep:"):
                names, self.records[name], self.lists[name] = list(self.listed(name[6:])), None, {}
            for name in names:
                self.act(lambda change, name=name: revisit(change, name, "clock", caught_up=True))
        self.now = end


class Asked:
    """One request, and what people and its agent do to it."""

    def __init__(self, office, id):
        self.office, self.id = office, id

    @property
    def request(self):
        return Request.model_validate_json(self.office.records[f"request:{self.id}"])

    @property
    def decision(self):
        return self.office.answers.get(self.id)

    @property
    def fate(self):
        """The status once it is decided, and until then who has to answer."""
        return self.request.holders() if self.decision is None else self.decision.status

    def events(self, kind):
        return [e for e in self.office.events if e.get("request") == self.id and e["event"] == kind]

    def click(self, verb, by, *more):
        """Returns what the person is told if the click is refused."""
        before = self.request

        def press(change):
            try:
                verb(change, change.get(Request, self.id), by or before.holders()[0], before.revision, *more)
            except ClickRefused as refusal:
                return str(refusal)
            return None

        try:
            return self.office.act(press)
        except FormError as mistake:
            return " ".join(mistake.errors.values())

    def approve(self, by=None):
        return self.click(approve, by)

    def decline(self, words=None, by=None):
        return self.click(decline, by, words)

    def edit(self, by=None, **values):
        return self.click(edit, by, values)

    def pass_to(self, colleague, by=None):
        return self.click(pass_to, by, colleague)

    def cancel(self):
        return self.office.send(messages.Cancel(mid=self.office.mint(), id=self.id)).decision

    def claim(self):
        return self.office.send(messages.Claim(mid=self.office.mint(), id=self.id))

    def card(self, email=ANA):
        """The text of this person's card, and its buttons' labels."""
        return text_of(card(self.request, Reader(email, UTC, self.office.now, lambda block: 0)))


def text_of(view):
    lines = [view.title]
    for block in view.blocks:
        parts = [getattr(part, "text", part) for part in getattr(block, "parts", ())]
        buttons = [f"[{button.label}]" for button in getattr(block, "buttons", ())]
        field = [f"{block.label}: {block.value}"] if hasattr(block, "value") else []
        lines.append("".join([getattr(block, "text", ""), *parts, *buttons, *field]))
    return "\n".join(lines)
