"""Modals and the Home tab: the ``views.*`` methods, and the answer to a submitted form."""

from typing import Any

from sayso_sandbox.chat import Screen
from sayso_sandbox.slack import inputs, limits
from sayso_sandbox.slack.screens import view_screen
from sayso_sandbox.slack.state import Click, Member, Workspace
from sayso_sandbox.slack.wire import APP, BOT, TEAM, Json, Refusal

TRIGGER_SECONDS = 3
STACK = 3


class Views:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.showing: dict[str, Screen] = {}
        self._external: dict[str, str] = {}

    def open(self, args: Json) -> Json:
        self._check(args["view"], "modal")
        click = self._exchange(args["trigger_id"])
        self.close(click.member)
        click.dialog = self._push(click.member, args["view"])
        return {"view": click.dialog.raw}

    def push(self, args: Json) -> Json:
        self._check(args["view"], "modal")
        click = self._exchange(args["trigger_id"])
        if not click.member.modals:
            raise Refusal("not_found", "there is no open modal to push onto")
        click.dialog = self._push(click.member, args["view"])
        return {"view": click.dialog.raw}

    def update(self, args: Json) -> Json:
        current = self.showing.get(args.get("view_id") or self._external.get(args.get("external_id", ""), ""))
        if current is None:
            raise Refusal("not_found")
        return self._replace(self._workspace.member(current.owner), current.raw["type"], current, args)

    def publish(self, args: Json) -> Json:
        if (member := self._workspace.find_user(args["user_id"])) is None:
            raise Refusal("user_not_found")
        return self._replace(member, "home", member.home, args)

    def close(self, member: Member, view_id: str | None = None) -> None:
        """Close this modal and those above it, or all of them."""
        while member.modals and (view_id is None or view_id in member.modals):
            del self.showing[member.modals.pop()]
        self._workspace.chat.changed()

    def settle(self, click: Click, form: Screen, ack: Json) -> dict[str, str]:
        """Do what the acknowledgement of a submitted form says, and return its errors by label."""
        owner = self._workspace.member(form.owner)
        match ack.get("response_action"):
            case None:
                self.close(owner, form.id)
            case "clear":
                self.close(owner)
            case "update":
                self._check(ack.get("view"), "modal", form.id)
                if form.id not in owner.modals:
                    # The person pressed a stale form, so as far as they can tell it is open.
                    self.close(owner)
                    owner.modals.append(form.id)
                click.dialog = self._show(owner, ack["view"], form.id)
            case "push":
                self._check(ack.get("view"), "modal")
                click.dialog = self._push(owner, ack["view"])
            case "errors":
                fields, errors = inputs.inputs(form.raw["blocks"]), ack.get("errors")
                if not isinstance(errors, dict) or not errors or errors.keys() - fields.keys():
                    raise Refusal("invalid_arguments", f"errors must be keyed by input block ids: {errors}")
                return {inputs.label(fields[block_id]["label"]): text for block_id, text in errors.items()}
            case other:
                raise Refusal("invalid_arguments", f"unknown response_action {other!r}")
        return {}

    def _check(self, view: Any, kind: str, view_id: str = "") -> None:
        limits.check_view(view, kind)
        holder = self._external.get(view.get("external_id", ""))
        if holder in self.showing and holder != view_id:
            raise Refusal("duplicate_external_id", "external_id must be unique in the workspace")

    def _exchange(self, trigger_id: str) -> Click:
        if (click := self._workspace.clicks.get(trigger_id)) is None:
            raise Refusal("invalid_trigger_id", "no interaction had this trigger_id")
        if click.exchanged:
            raise Refusal("exchanged_trigger_id", "a trigger_id works once")
        if self._workspace.chat.clock() - click.at > TRIGGER_SECONDS:
            raise Refusal("expired_trigger_id", f"a trigger_id lasts {TRIGGER_SECONDS} seconds")
        click.exchanged = True
        return click

    def _push(self, member: Member, view: Json) -> Screen:
        if len(member.modals) >= STACK:
            raise Refusal("push_limit_reached", f"a modal holds {STACK} views")
        member.modals.append(self._workspace.new_id("V"))
        return self._show(member, view, member.modals[-1])

    def _replace(self, member: Member, kind: str, current: Screen | None, args: Json) -> Json:
        view_id = current.id if current else self._workspace.new_id("V")
        self._check(args["view"], kind, view_id)
        if current and args.get("hash") and args["hash"] != current.raw["hash"]:
            raise Refusal("hash_conflict")
        screen = self._show(member, args["view"], view_id)
        for click in member.waiting:
            if kind == "home":
                click.home = screen
            else:
                click.dialog = screen
        return {"view": screen.raw}

    def _show(self, member: Member, view: Json, view_id: str) -> Screen:
        below = member.modals[: member.modals.index(view_id)] if view_id in member.modals else []
        stored = {
            "private_metadata": "",
            "callback_id": "",
            "external_id": "",
            **view,
            "id": view_id,
            "hash": self._workspace.new_ts(),
            "root_view_id": below[0] if below else view_id,
            "previous_view_id": below[-1] if below else None,
            "state": {"values": {}},
            "team_id": TEAM,
            "app_installed_team_id": TEAM,
            "app_id": APP,
            "bot_id": BOT,
        }
        screen = self.showing[view_id] = view_screen(
            member.email, self._workspace.person(member).zone, stored
        )
        if view.get("external_id"):
            self._external[view["external_id"]] = view_id
        if view["type"] == "home":
            member.home = screen
        self._workspace.chat.changed()
        return screen
