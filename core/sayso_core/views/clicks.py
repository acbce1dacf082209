"""What each button on a card or the review screen does, and what the person is shown in return."""

from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass

from sayso_core.change import Change
from sayso_core.outbox.owed import IN_USE_FOR
from sayso_core.outbox.platform import Interaction, Reply
from sayso_core.people.errors import ClickRefused, FormError, read_party
from sayso_core.people.groups import all_groups, is_group, is_member
from sayso_core.requests.answer import NOT_YOURS, answer, approve, decline, edit, entitled, may_read, pass_to
from sayso_core.requests.batches import Batch
from sayso_core.requests.request import Request
from sayso_core.requests.revoke import take_back
from sayso_core.requests.seats import forbidden
from sayso_core.requests.timers import tick
from sayso_core.text import clip_middle, plural
from sayso_core.views import forms
from sayso_core.views.batch_page import covered_items
from sayso_core.views.card import button, card, page
from sayso_core.views.headline import headline
from sayso_core.views.literal import readable_line
from sayso_core.views.pages import Reader
from sayso_core.views.review import Review, Turn, keep_in_place, on_screen, review_of, skip, turn
from sayso_core.views.standing import STAND, grant
from sayso_core.views.view import WHOLE_QUEUE, Buttons, Note, View

GONE = "This request is no longer on record, so nothing was changed."
SEEN_AFTER = 1.0
"""Seconds after a request appears in which an approval was meant for whatever stood there before."""
TOO_SOON = "That had only just appeared, so nothing was approved. Read it, then press again."
_DONE = {
    "approve": "Approved",
    "note": "Approved",
    STAND: "Approved, and the same for a while",
    "answer": "Answered",
    "reason": "Declined",
    "decline": "Declined",
    "reply": "Declined",
    "pass": "Passed on",
    "revoke": "Revoked",
}


@dataclass
class Click:
    """One interaction by a person who has been identified."""

    change: Change
    event: Interaction
    reader: Reader
    colleague: forms.Colleague | None = None
    """For Pass to…: whom the directory found under the form's name."""

    def respond(self) -> Reply | Turn:
        """Act on the click. A `Turn` says that the answer is the review screen."""
        action, message = self.event.action, self.event.message
        if action.verb == "show":
            return self._begin_review()
        if action.verb == "turn":
            screen = action.screen or action.id
            skip(self.change, self.reader.email, screen, action.id)
            return self._turn(screen)
        if action.verb == "approve_page":
            return self._approve_page(action.screen or action.id)
        request = self.change.get(Request, action.id)
        if request is None:
            return self._turn(action.screen, Note((GONE,), "warning")) if action.screen else Reply(GONE)
        if not may_read(self.change, request, self.reader.email):
            return Reply(self._refuse(request, NOT_YOURS))
        own_card = message and request.outbox.card_at(message)
        screen = action.screen or ("" if own_card else request.batch)
        return self._on_screen(request, screen) if screen else self._on_card(request)

    def _turn(self, screen: str, said: Note | None = None) -> Turn:
        return turn(self.change, self.event, self.reader, screen, said)

    def _begin_review(self) -> Turn:
        """Start a pass: through the batch or the group that the button names, or from its request on."""
        action, email = self.event.action, self.reader.email
        request = self.change.get(Request, action.id) if action.id else None
        screen = WHOLE_QUEUE
        if (
            is_member(self.change, action.id, email)
            if is_group(action.id)
            else self.change.get(Batch, action.id)
        ):
            screen = action.id
        self.change.put(Review(id=f"{email}/{screen}", notice=f"{email}/{action.arg[:24]}"))
        first = self._turn(screen)
        first.at = request.id if request and may_read(self.change, request, email) else ""
        return first

    def _on_card(self, request: Request) -> Reply:
        event, email, outbox = self.event, self.reader.email, request.outbox
        mine = (
            posted for posted in outbox.posted if (posted.person, posted.platform) == (email, event.platform)
        )
        self.reader.shrink = max((posted.shrink for posted in mine), default=0)
        posted = event.message and outbox.adopt(email, event.platform, event.message, self.change.now)
        try:
            dialog = self._act(request, self.reader, posted.at if posted else 0)
            reply = Reply(dialog=dialog, repeatable=dialog is not None)
        except ClickRefused as refusal:
            reply = Reply(self._refuse(request, str(refusal)))
        if posted and posted.person == email:
            # A form or a page may stand in the card's place. No redraw must wipe it, and one must end it.
            in_use = reply.dialog and event.in_place and request.waits_for(email)
            posted.not_before = self.change.now + IN_USE_FOR if in_use else 0
            if reply.notice or posted.not_before or event.action.verb == "card" or event.inputs is not None:
                posted.card_version = -1
            if posted.card_version == -1:
                self.change.put(request)
        if reply.dialog is None and event.shows_view:
            reply.view = card(request, self.reader)
        return reply

    def _on_screen(self, request: Request, screen: str) -> Reply | Turn:
        review = review_of(self.change, self.reader.email, screen)
        try:
            dialog = self._act(request, self.reader.on_one_screen(), _appeared(review, request), back=True)
        except ClickRefused as refusal:
            return self._turn(screen, Note((self._refuse(request, str(refusal)),), "warning"))
        if dialog:
            keep_in_place(self.change, self.event, review)
            return Reply(dialog=on_screen(dialog, screen))
        done = _DONE.get(self.event.action.verb)
        said = f"{done}: {clip_middle(headline(request), 120)}"
        return self._turn(screen, Note((said,), "plain" if done == "Declined" else "good") if done else None)

    def _approve_page(self, screen: str) -> Reply | Turn:
        batch = self.change.get(Batch, self.event.action.id)
        if batch is None:
            return Reply(GONE)
        review, covered = (
            review_of(self.change, self.reader.email, screen),
            dict(covered_items(batch, self.event.action.arg)),
        )
        refusals = []
        for request in self.change.all(Request, covered):
            try:
                self._check_seen(_appeared(review, request))
                approve(self.change, request, self.reader.email, covered[request.id])
            except ClickRefused as refusal:
                refusals.append(self._refuse(request, str(refusal)))
        if NOT_YOURS in refusals:
            return Reply(NOT_YOURS)
        approved = f"Approved {plural(len(covered) - len(refusals), 'item')}."
        if not refusals:
            return self._turn(screen, Note((approved,), "good"))
        some = f"{approved} Not the rest: " if len(refusals) < len(covered) else ""
        return self._turn(screen, Note((some + refusals[0],), "warning"))

    def _act(self, request: Request, reader: Reader, appeared: float, back: bool = False) -> View | None:
        """Do what the button says. Returns the form or the page that it opens, if any."""
        action = self.event.action
        who = (self.change, request, reader.email, action.revision)
        match action.verb:
            case "approve":
                if self._just_appeared(appeared):
                    entitled(*who)
                    raise ClickRefused(TOO_SOON)
                approve(*who)
            case "stand":
                entitled(*who)
                self._check_seen(appeared)
                grant(*who, action.arg)
            case "decline":
                decline(*who)
            case "reason":
                try:
                    decline(*who, b64decode(action.arg, validate=True).decode())
                except (ValueError, FormError):
                    raise ClickRefused("That is not one of the reasons.") from None
            case "note":
                entitled(*who)
                self._check_seen(appeared)
                return self._form(request, self.event.inputs, back or self.event.in_place)
            case "answer" if action.arg:
                entitled(*who)
                self._check_seen(appeared)
                try:
                    answer(*who, action.arg)
                except FormError:
                    raise ClickRefused("That is not one of the choices.") from None
            case "reply" | "answer" | "pass" | "edit":
                entitled(*who)
                return self._form(request, self.event.inputs, back or self.event.in_place)
            case "revoke":
                # The button appears where Approve was, so the second half of a double click can hit it.
                if request.verdict and self._just_appeared(request.verdict.at):
                    raise ClickRefused("You had only just approved it. To revoke that, press again.")
                take_back(self.change, request, reader.email)
            case "files":
                entitled(*who)
                request.send_files(reader.email, self.event.platform)
                request.update(self.change)
            case "page" | "whole":
                tick(self.change, request)
                # Pages of two versions must not add up to one approval.
                current = action.revision == request.revision
                number = int(action.arg[:6]) if current and action.arg.isdigit() else 0
                return page(request, reader, number, literal=action.verb == "whole")
            case _:
                tick(self.change, request)
        return None

    def _check_seen(self, appeared: float) -> None:
        if self._just_appeared(appeared):
            raise ClickRefused(TOO_SOON)

    def _just_appeared(self, at: float) -> bool:
        return self.change.setup.pacing and abs(self.change.now - at) < SEEN_AFTER

    def _form(self, request: Request, sent: Mapping[str, str] | None, back: bool) -> View | None:
        """Act on a form that was sent. Returns the form if it is still to be filled in, or corrected."""
        verb, errors = self.event.action.verb, dict[str, str]()
        if sent is not None:
            try:
                self._submit(request, verb, sent)
                return None
            except FormError as mistake:
                errors = forms.by_input(request, mistake.errors) if verb == "edit" else mistake.errors
        form = self._blank_form(request, verb)
        if back:
            form.blocks.append(Buttons([button(request, "card", "Back")]))
        return forms.corrected(form, sent or {}, errors)

    def _blank_form(self, request: Request, verb: str) -> View:
        if verb == "pass":
            groups = (group.id for group in all_groups(self.change))
            return forms.pass_form(
                request, [name for name in groups if not forbidden(self.change, request, name)]
            )
        if verb in ("edit", "note"):
            return (forms.edit_form if verb == "edit" else forms.note_form)(request, self.reader)
        return (forms.reply_form if verb == "reply" else forms.answer_form)(request)

    def _submit(self, request: Request, verb: str, sent: Mapping[str, str]) -> None:
        who = (self.change, request, self.reader.email, self.event.action.revision)
        if verb == "reply":
            decline(*who, sent.get("text", ""))
        elif verb == "note":
            approve(*who, sent.get("text", ""))
        elif verb == "answer":
            answer(*who, sent.get("text", ""))
        elif verb == "pass":
            party, problem = self.colleague or forms.Colleague()
            if problem:
                raise FormError({"email": problem})
            pass_to(*who, party or read_party(sent.get("email", ""), "email"))
        else:
            edit(*who, forms.read_edits(request, sent))

    def _refuse(self, request: Request, reason: str) -> str:
        """Log a click that counts for nothing, and return the reason."""
        details = {
            "person": self.reader.email,
            "platform": self.event.platform,
            "verb": self.event.action.verb[:20],
        }
        request.log(self.change, "click_refused", revision=request.revision, reason=reason, **details)
        return readable_line(self.reader.with_names(reason))


def _appeared(review: Review, request: Request) -> float:
    """When the screen began to show a request. One that it has left behind has been seen for long enough."""
    return review.appeared if request.id in review.page else 0
