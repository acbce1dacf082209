"""What each button on a request's card or a batch's card does, and what the person is shown in return."""

from collections.abc import Mapping
from dataclasses import dataclass

from sayso_core.change import Change
from sayso_core.outbox.owed import Copy
from sayso_core.outbox.plan import adopt, note, send_files
from sayso_core.outbox.platform import Interaction, Reply
from sayso_core.requests.answer import (
    NOT_YOURS,
    ClickRefused,
    FormError,
    approve,
    decline,
    edit,
    entitled,
    may_read,
    pass_to,
)
from sayso_core.requests.batches import follow
from sayso_core.requests.request import Batch, Request
from sayso_core.requests.timers import tick
from sayso_core.text import plural
from sayso_core.views import forms
from sayso_core.views.card import button, card, page
from sayso_core.views.pages import Reader
from sayso_core.views.review import batch_card, covered_items
from sayso_core.views.settings import read_email
from sayso_core.views.view import Buttons, View

BATCH_VERBS = ("turn", "approve_page")
GONE = "This request is no longer on record, so nothing was changed."


@dataclass
class Click:
    """One interaction by a person who has been identified."""

    change: Change
    event: Interaction
    reader: Reader
    colleague_problem: str | None = None
    """For Pass to…: why the colleague who was named cannot be reached."""

    def respond(self) -> Reply:
        action = self.event.action
        of_batch = action.verb in BATCH_VERBS or (action.verb, action.arg) == ("show", Batch.kind)
        subject = self.change.get(Batch, action.id) if of_batch else self.change.get(Request, action.id)
        if subject is None:
            return Reply(GONE)
        if not may_read(self.change, subject, self.reader.email):
            self._log_refusal(subject, NOT_YOURS)
            return Reply(NOT_YOURS)
        shown_on = self._shown_on(subject)
        if action.verb == "show":
            return self._show(subject, shown_on)
        copy = self._touch(shown_on)
        try:
            reply = self._on_batch(subject, copy) if isinstance(subject, Batch) else self._on_request(subject)
        except ClickRefused as refused:
            self._log_refusal(subject, str(refused))
            reply, redraw = Reply(str(refused)), True
        else:
            # A form or a page may stand in the card's place, and only delivery can safely put it back.
            redraw = reply.dialog is None and (action.verb == "card" or self.event.inputs is not None)
        if copy and redraw:
            copy.look = -1
            self.change.put(shown_on)
        if reply.dialog is None and self.event.shows_view:
            reply.view = self._draw(shown_on, copy.index if copy else self._position(subject, shown_on))
        return reply

    def _shown_on(self, subject: Request | Batch) -> Request | Batch:
        if isinstance(subject, Batch):
            return subject
        batches, ref = self.change.all(Batch, subject.batches), self.event.message
        clicked = next((batch for batch in batches if ref and batch.outbox.copy_at(ref)), None)
        return clicked or (batches[0] if batches and not subject.solo else subject)

    def _position(self, subject: Request | Batch, shown_on: Request | Batch) -> int:
        """Where a batch's card starts: at this item, or at the reader's first open one."""
        for at, entry in enumerate(shown_on.entries if isinstance(shown_on, Batch) else ()):
            if entry.id == subject.id or (subject is shown_on and self.reader.email in entry.holders):
                return at
        return 0

    def _touch(self, shown_on: Request | Batch) -> Copy | None:
        email, platform, ref = self.reader.email, self.event.platform, self.event.message
        mine = [copy for copy in shown_on.outbox.posted if (copy.person, copy.platform) == (email, platform)]
        self.reader.shrink = max((copy.shrink for copy in mine), default=0)
        if ref is None:
            return None
        copy = adopt(self.change, shown_on, email, platform, ref)
        return copy if copy.person == email else None

    def _draw(self, shown_on: Request | Batch, start: int) -> View:
        follow(self.change)
        if isinstance(shown_on, Batch):
            return batch_card(self.change, shown_on, self.reader, start)
        return card(shown_on, self.reader)

    def _show(self, subject: Request | Batch, shown_on: Request | Batch) -> Reply:
        if isinstance(subject, Request):
            tick(self.change, subject)
        start = self._position(subject, shown_on)
        if self.event.message is None and not (isinstance(subject, Request) and subject.ask.attachments):
            return Reply(dialog=self._draw(shown_on, start))
        shown_on.outbox.send("show", self.reader.email, self.event.platform, start)
        self.change.put(shown_on)
        return Reply("" if self.event.message else "The card is on its way to your messages, with its files.")

    def _on_batch(self, batch: Batch, copy: Copy | None) -> Reply:
        action = self.event.action
        if action.verb == "turn":
            start = int(action.arg[:3]) if action.arg.isdigit() else 0
            if copy is None:
                return Reply(dialog=self._draw(batch, start))
            copy.index, copy.look = start, -1
            self.change.put(batch)
            return Reply()
        covered, skipped = dict(covered_items(batch, action.arg)), []
        for request in self.change.all(Request, covered):
            try:
                approve(self.change, request, self.reader.email, covered[request.id])
            except ClickRefused as refused:
                self._log_refusal(request, str(refused))
                skipped.append(str(refused))
        return Reply(f"{plural(len(skipped), 'item')} left as it was. {skipped[0]}" if skipped else "")

    def _on_request(self, request: Request) -> Reply:
        action, sent = self.event.action, self.event.inputs
        who = (self.change, request, self.reader.email, action.revision)
        match action.verb:
            case "approve":
                approve(*who)
            case "decline":
                decline(*who)
            case "answer" if action.arg:
                try:
                    answer(*who, action.arg)
                except FormError:
                    raise ClickRefused("That is not one of the choices.") from None
            case "reply" | "answer" | "pass" | "edit":
                entitled(*who)
                return self._on_form(request, sent)
            case "files":
                entitled(*who)
                send_files(request, self.reader.email, self.event.platform)
                request.outbox.card_version += 1
                self.change.put(request)
            case "page":
                tick(self.change, request)
                # Pages of two versions must not add up to one approval.
                current = action.revision == request.revision
                number = int(action.arg[:6]) if current and action.arg.isdigit() else 0
                return Reply(dialog=page(request, self.reader, number))
            case _:
                tick(self.change, request)
        return Reply()

    def _on_form(self, request: Request, sent: Mapping[str, str] | None) -> Reply:
        verb, errors = self.event.action.verb, dict[str, str]()
        if sent is not None:
            try:
                return self._submit(request, verb, sent)
            except FormError as mistake:
                errors = forms.by_input(request, mistake.errors) if verb == "edit" else mistake.errors
        plain = {"reply": forms.reply_form, "answer": forms.answer_form, "pass": forms.pass_form}
        form = plain[verb](request) if verb in plain else forms.edit_form(request, self.reader)
        if self.event.shows_view and self.event.message:
            # The form takes the card's place here, so it needs a way back.
            form.blocks.append(Buttons([button(request, "card", "Back")]))
        return Reply(dialog=forms.corrected(form, sent or {}, errors))

    def _submit(self, request: Request, verb: str, sent: Mapping[str, str]) -> Reply:
        who = (self.change, request, self.reader.email, self.event.action.revision)
        if verb == "reply":
            decline(*who, sent.get("text", ""))
        elif verb == "answer":
            answer(*who, sent.get("text", ""))
        elif verb == "pass":
            colleague = read_email(sent.get("email", ""), "email")
            if self.colleague_problem:
                raise FormError({"email": self.colleague_problem})
            pass_to(*who, colleague)
        else:
            edit(*who, forms.read_edits(request, sent))
        return Reply()

    def _log_refusal(self, subject: Request | Batch, reason: str) -> None:
        details = {"person": self.reader.email, "platform": self.event.platform, "reason": reason}
        note(self.change, subject, "click_refused", verb=self.event.action.verb[:20], **details)
