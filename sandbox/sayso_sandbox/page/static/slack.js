// The Slack column: the DM, the Home tab and modals.

import { drawBlocks } from "./blocks.js";
import { Column } from "./column.js";
import { clock } from "./dates.js";
import { botIcon, button, el, initials, set } from "./dom.js";
import { Form } from "./form.js";
import { decode, mrkdwn, textObject } from "./mrkdwn.js";

function row(avatar, name, at, content) {
  return el("article.message", avatar, el(".said", el(".byline", name, el("time", clock(at))), content));
}

const botRow = (at, content) => row(botIcon(), [el("b", "Sayso"), el("span.tag", "APP")], at, content);

export class SlackColumn extends Column {
  #home = this.root.querySelector(".home");
  #veil = this.root.querySelector(".veil");
  #tabs = this.root.querySelectorAll("[role=tab]");
  #notices;
  #homeKey;
  #dialog;

  constructor(person) {
    super("slack", person);
    for (const tab of this.#tabs) {
      tab.disabled = !this.present;
      tab.addEventListener("click", () => this.#openTab(tab.value));
    }
    this.#veil.addEventListener("keydown", (event) => event.key === "Escape" && this.send("dismiss"));
  }

  update({ messages, notices, home, dialog }) {
    this.keepOnly(messages);
    for (const screen of messages) this.place(screen.id, screen.key, () => this.#drawMessage(screen));
    // As in Slack, ephemeral messages do not outlive a reload.
    for (const text of notices.slice(this.#notices?.length ?? notices.length)) this.#whisper(text);
    this.#notices = notices;
    this.redraw();
    if (home && home.key !== this.#homeKey)
      this.#home.replaceChildren(drawBlocks(home.raw.blocks, this.#form(home)));
    this.#homeKey = home?.key;
    if (dialog?.key !== this.#dialog?.key) this.#showDialog(dialog);
  }

  drawOwn(text, at) {
    return row(initials(this.person.name), el("b", this.person.name), at, el(".text", text));
  }

  /** The bot's own notices and views come down the feed, which leaves only failures to tell. */
  tell({ acknowledged, notice, errors }) {
    if (!acknowledged && !Object.keys(errors).length)
      this.toast(notice || "Sayso did not respond. Is the bot running?");
  }

  #form(screen) {
    return new Form(screen, (outcome) => this.tell(outcome));
  }

  #drawMessage(screen) {
    const { blocks, ts, text = "", files = [] } = screen.raw;
    const content = blocks?.length ? drawBlocks(blocks, this.#form(screen)) : el(".text", mrkdwn(text));
    const chips = files.map(({ name, size, id }) => this.fileChip(name, size, id));
    return botRow(new Date(ts * 1000), [content, chips]);
  }

  #whisper(text) {
    this.append((at) => el(".ephemeral", el("p.only", "Only visible to you"), botRow(at, el(".text", text))));
    // The log keeps its place, so the message may be out of sight.
    this.toast(text);
  }

  async #openTab(name) {
    for (const tab of this.#tabs) tab.setAttribute("aria-selected", tab.value === name);
    this.#home.hidden = name !== "home";
    this.log.hidden = this.composer.hidden = name === "home";
    if (name === "home") this.tell(await this.send("home"));
    else this.redraw();
  }

  #showDialog(screen) {
    const before = this.#dialog;
    this.#dialog = screen;
    this.#veil.hidden = !screen;
    for (const part of this.root.children) part.inert = Boolean(screen) && !part.matches(".veil, .toast");
    if (!screen) return this.#veil.replaceChildren();

    const view = screen.raw;
    const form = (screen.form = this.#form(screen));
    const body = drawBlocks(view.blocks, form);
    if (before?.id === screen.id) keepTyping(before.form, form);
    const dismiss = () => this.send("dismiss");
    const title = textObject(view.title);
    const submit = view.submit && form.button(".action.primary", decode(view.submit.text));
    form.submitWith(submit);
    const modal = el(
      ".modal",
      el("header", el("h2", title), set(button(".close", "×", dismiss), { "aria-label": "Dismiss" })),
      body,
      el(
        "footer",
        view.close
          ? form.button(".action", decode(view.close.text))
          : submit && button(".action", "Cancel", dismiss),
        submit,
      ),
    );
    this.#veil.replaceChildren(set(modal, { role: "dialog", "aria-label": title, tabindex: -1 }));
    (modal.querySelector("input, textarea, select") ?? modal).focus({ preventScroll: true });
  }
}

/** Slack keeps what was typed across a views.update, in inputs whose block and action ids stay the same. */
function keepTyping(before, after) {
  for (const old of before.touched()) {
    after.fields.find(({ id }) => id && id === old.id)?.control.copy(old.control.node);
  }
}
