"""Core's rules over a dict, with a clock that the test moves. No Redis, bot or chat platform runs."""

import tomllib
from collections import Counter
from datetime import UTC, datetime
from functools import partial
from itertools import count

from sayso.options import draft
from sayso_core.change import Change, Setup
from sayso_core.due import revisit, sweep_request
from sayso_core.model import short_hash
from sayso_core.outbox import results
from sayso_core.outbox.leases import take_leases
from sayso_core.outbox.notices import Notice
from sayso_core.outbox.owed import Ref
from sayso_core.outbox.plan import Redraw, Unreached, step_key
from sayso_core.outbox.platform import Interaction
from sayso_core.people.availability import set_away
from sayso_core.people.errors import ClickRefused, FormError
from sayso_core.people.identity import learn
from sayso_core.people.person import Account
from sayso_core.people.reach import Find
from sayso_core.policy.gates import Gates
from sayso_core.policy.in_force import adopt_rules
from sayso_core.protocol import messages
from sayso_core.protocol.ask import Plan
from sayso_core.requests.answer import approve, decline, edit, pass_to
from sayso_core.requests.queue import QueueKey, Section
from sayso_core.requests.receive import receive
from sayso_core.requests.request import Request
from sayso_core.stored import encode
from sayso_core.sweeps import Sweep, advance_sweep
from sayso_core.transaction import apply, final_lists
from sayso_core.views.card import card
from sayso_core.views.clicks import Click
from sayso_core.views.listing import review_button
from sayso_core.views.pages import Reader
from sayso_core.views.review import Turn, review_screen
from sayso_core.views.view import Action, Buttons, Note, View

ANA, BEN, CY, DEE, EVE = (f"{name}@example.com" for name in ("ana", "ben", "cy", "dee", "eve"))
MINUTE, HOUR, DAY = 60, 3600, 86400
TIERS = """tiers = [
  { field = "amount", below = 50, decide = "approve" },
  { field = "amount", up_to = 200 },
  { field = "amount", up_to = 5000, reviewers = ["Ben@Example.com"] },
]"""


class Platform:
    """What has been posted on one chat platform, and how its next calls go wrong."""

    def __init__(self):
        self.messages, self.calls = {}, 0
        self.faults = []
        """Each is "outage", "lost_reply" (it goes through all the same), "rate_limit" or None."""


class Office:
    """`lines` are the table of the gate `g`, and may go on to other tables. With none there is no file."""

    def __init__(self, *lines, pacing=False, platforms=("chat",)):
        self.now, self.setup = 1.8e9, Setup(pacing=pacing)
        self.records, self.lists, self.answers, self.events = {}, {}, {}, []
        self.posts, self.redraws = [], []
        """Each message that went out or was redrawn, as its person and its request's id or notice's topic."""
        self.delivering = True
        self.platforms = {name: Platform() for name in platforms}
        self._serial, self._leased = count(), []
        for email in (ANA, BEN, CY, DEE, EVE):
            self.join(email, platforms[0])
        self.gate = "g" if lines else None
        if lines:
            self.rules(*lines)

    def act(self, transaction, lease=None):
        """Run a transaction as the bot does. The work that it leases waits for `deliver`."""
        change = Change(self.now, self.setup, self.records.get, self._sizes)
        result = apply(change, transaction)
        own = {lease.name: lease} if lease else {}
        self._leased += take_leases(change, dict.fromkeys(self.platforms, 10 * 365 * DAY), False, own)
        for name, record in change.written.items():
            self.records[name] = record and encode(record)
            self.lists[name] = record.lists() if record else {}
            if isinstance(record, Request):
                # The store counts on both, when it hands a request on without parsing it again.
                assert final_lists(change, name, record) == self.lists[name]
                assert Request.decode(self.records[name]) == record
        self.answers |= {id: answer for (_, id), answer in change.answers.items()}
        self.events += [event for _, event in change.events]
        return result

    def join(self, email, platform="chat", user=None):
        self.act(partial(learn, account=Account(platform, user or email, email, user or email, zone="UTC")))

    def _sizes(self, lists):
        sizes = Counter(listed for own in self.lists.values() for listed in own)
        return [sizes[listed] for listed in lists]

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

    def ask(self, payload=None, title="Refund", agent="support", queued=0, default_author=ANA, **options):
        message = draft(title, payload, {"gate": self.gate} | options, default_author).message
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

    def released(self, item):
        """Whether the agent's wait for this item's batch is over."""
        return self.answers.get(item.request.batch) is not None

    def fate(self, payload=None, **options):
        return self.ask(payload, **options).fate

    def crash(self, after_calls=False):
        """Lose the leased work, as a bot does that dies before its calls or before it records them."""
        for lease, record, steps in self._leased if after_calls else ():
            for step in steps:
                self._take(lease, record, step)
        self._leased = []

    def deliver(self):
        """Take every leased step. The platforms know only those who have joined."""
        while self._leased:
            lease, record, steps = self._leased.pop(0)
            found = [self._take(lease, record, step) for step in steps]
            self.act(partial(results.keep, read=record, results=found), lease)

    def _take(self, lease, record, step):
        if isinstance(step, Unreached):
            return partial(results.unreached, step=step)
        name = (
            step if isinstance(step, Find) else step.card if isinstance(step, Redraw) else step.account
        ).platform
        platform = self.platforms[name]
        platform.calls += 1
        fault = platform.faults.pop(0) if platform.faults else None
        result = self._call(platform, lease, record, step) if fault in (None, "lost_reply") else None
        if not fault:
            return result
        lease.progress.put_off.add(step_key(step))
        if fault == "rate_limit":
            lease.lanes[name] = self.now + 1
            return _nothing
        lease.failed = True
        lease.progress.failed.add(step_key(step))
        return partial(results.failed, step=step, maybe_sent_at=self.now if result else None)

    def _call(self, platform, lease, record, step):
        about, version = getattr(record, "topic", record.id), record.outbox.card_version
        if isinstance(step, Find):
            lease.progress.missed[step.email, step.platform] = "is unknown"
            return _nothing
        if isinstance(step, Redraw):
            self.redraws.append((step.card.person, about))
            done = results.let_go if step.card.moved else partial(results.redrawn, card_version=version)
            return partial(done, card=step.card)
        tag = results.tag(record, step.outgoing)
        if step.recover:
            lease.progress.searched.add(step.outgoing.number)
            ref = platform.messages.get(tag)
            return (
                partial(results.posted, outgoing=step.outgoing, ref=ref, card_version=-1) if ref else _nothing
            )
        if step.outgoing.kind == "file":
            return partial(results.finish, outgoing=step.outgoing)
        self.posts.append((step.who.id, about))
        ref = platform.messages[tag] = Ref(step.account.conversation, self.mint())
        return partial(results.posted, outgoing=step.outgoing, ref=ref, card_version=version)

    def open_lane(self, platform="chat"):
        """Let through what waits behind this platform's rate limit, as the store does when that has room."""
        for name in self.listed(f"lane:{platform}"):
            self.act(partial(revisit, name=name, due="outbox"))
        self.deliver()

    def told(self, email=ANA):
        """What each message to this person was about, once all that is owed has gone out."""
        self.deliver()
        return [about for person, about in self.posts if person == email]

    def listed(self, listed):
        return {name: lists[listed] for name, lists in self.lists.items() if listed in lists}

    def wait(self, seconds=0):
        """Let time pass with a bot running, which does each piece of due work on time."""
        end = self.now + seconds
        while True:
            if self.delivering:
                self.deliver()
            kinds = ("clock", "outbox") if self.delivering else ("clock",)
            due = [(at, name, kind) for kind in kinds for name, at in self.listed(f"due:{kind}").items()]
            due = [work for work in due if not work[1].startswith("group-check:")]
            if not due or min(due)[0] > end:
                self.now = end
                return
            at, name, kind = min(due)
            self.now = max(self.now, at)
            if name.startswith("sweep:"):
                sweep = Sweep.decode(self.records[name])
                for each in self.listed(sweep.id):
                    self.act(partial(sweep_request, name=each, sweep=sweep))
                self.act(partial(advance_sweep, sweep=sweep, after=None))
            else:
                self.act(partial(revisit, name=name, due=kind, caught_up=True))

    def away(self, email, days, deputy=None):
        """Send someone on leave for today and so many more days, or with None bring them back."""
        last_day = "" if days is None else f"{datetime.fromtimestamp(self.now + days * DAY, UTC):%F}"
        self.act(lambda change: set_away(change, email, last_day, deputy, by=email))
        self.wait()

    def queue(self, email=ANA):
        heads = {}
        for name, lists in self.lists.items():
            for listed in (listed for listed in lists if listed.startswith(f"queue:{email}/")):
                heads.setdefault(listed, []).append((lists[listed], name.partition(":")[2]))
        return [
            Section(QueueKey.of_list(name)[1], len(first), sorted(first)) for name, first in heads.items()
        ]

    def press(self, view, label, inputs=None, by=ANA, nth=0, message=None):
        """Press a button of a view, as in a dialog or on `message`. Returns the view that is then shown."""
        rows = [block.buttons for block in view.blocks if isinstance(block, Buttons)]
        buttons = [*(button for row in rows for button in row), *filter(None, [view.submit])]
        action = Action.decode([button for button in buttons if button.label == label][nth].action.encode())
        event, reader = Interaction("chat", by, action, inputs, message), self.reader(by)
        reply = self.act(lambda change: Click(change, event, reader).respond())
        if isinstance(reply, Turn):
            return self.act(partial(review_screen, turn=reply, queue=self.queue(reply.owner)))
        shown = reply.dialog or reply.view or View("", [])
        shown.blocks[:0] = [Note((reply.notice,))] if reply.notice else []
        return shown

    def review(self, id="", by=ANA, topic="", message=None):
        return self.press(View("", [review_button(id, topic)]), "Review", by=by, message=message)

    def notice(self, topic, email=ANA):
        return Notice.decode(self.records[f"notice:{email}/{topic}"])

    def reader(self, email):
        return Reader(email, UTC, self.now, lambda block: 0)


class Asked:
    """One request, and what people and its agent do to it."""

    def __init__(self, office, id):
        self.office, self.id = office, id

    @property
    def request(self):
        return Request.decode(self.office.records[f"request:{self.id}"])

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
        return text_of(card(self.request, self.office.reader(email)))


def text_of(view):
    lines = [view.title]
    for block in view.blocks:
        parts = [getattr(part, "text", part) for part in getattr(block, "parts", ())]
        buttons = [f"[{button.label}]" for button in getattr(block, "buttons", ())]
        field = [f"{block.label}: {block.value}"] if hasattr(block, "value") else []
        lines.append("".join([getattr(block, "text", ""), *parts, *buttons, *field]))
    return "\n".join(lines)


def _nothing(change, record):
    pass
