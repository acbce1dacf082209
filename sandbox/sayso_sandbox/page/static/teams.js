// The Teams column: the chat, with its cards and files.

import { card, prose } from "./cards.js";
import { Column } from "./column.js";
import { clock } from "./dates.js";
import { botIcon, button, el, unknown } from "./dom.js";
import { Form } from "./form.js";

const ADAPTIVE = "application/vnd.microsoft.card.adaptive";
const FILE_CONSENT = "application/vnd.microsoft.teams.card.file.consent";
const FILE_INFO = "application/vnd.microsoft.teams.card.file.info";

export class TeamsColumn extends Column {
  /** Cards that the bot gave in answer to a press, by message. Teams shows one until the message is next updated. */
  #answers = new Map();
  #state;

  constructor(person) {
    super("teams", person);
    if (this.present) this.empty.append(button(".action", "Add the app", (node) => this.#install(node)));
  }

  update(state) {
    this.#state = state;
    this.keepOnly(state.messages);
    for (const stored of state.messages) {
      if (this.#answers.get(stored.id)?.over !== stored.key) this.#answers.delete(stored.id);
      const screen = this.#answers.get(stored.id)?.screen ?? stored;
      this.place(stored.id, screen.key, () => this.#drawMessage(screen, stored));
    }
    this.redraw();
  }

  drawOwn(text, at) {
    return el(
      "article.message.own",
      el(".said", el(".byline", el("time", clock(at))), el(".bubble.text", text)),
    );
  }

  tell({ acknowledged, notice, errors }) {
    if (Object.keys(errors).length) return;
    if (notice || !acknowledged) this.toast(notice || "Unable to reach the app. Is the bot running?");
  }

  async #install(node) {
    const outcome = await this.send("join");
    this.tell(outcome);
    if (outcome.acknowledged) node.replaceWith(el("p", "The app is added."));
  }

  #drawMessage(screen, stored) {
    // A message's id is the time at which it was posted.
    const at = new Date(Number(stored.id));
    const form = new Form(screen, (outcome) => {
      this.tell(outcome);
      if (!outcome.screen) return;
      this.#answers.set(stored.id, { over: stored.key, screen: outcome.screen });
      this.update(this.#state);
      this.rewind(stored.id);
    });
    const { text, textFormat, attachments } = screen.raw;
    const content = [
      text && el(".bubble.text", textFormat === "plain" ? text : prose(text)),
      attachments?.map((attachment) => this.#drawAttachment(attachment, form)),
    ];
    return el(
      "article.message",
      botIcon(),
      el(".said", el(".byline", "Sayso", el("time", clock(at))), content),
    );
  }

  #drawAttachment({ contentType, content, name }, form) {
    if (contentType === ADAPTIVE) return el(".card", card(content, form));
    if (contentType === FILE_INFO)
      return this.fileChip(name, this.#state.fileSizes[content.uniqueId], content.uniqueId);
    if (contentType !== FILE_CONSENT) return unknown(contentType);
    return el(
      ".card",
      el(
        ".stack",
        el(".text", "Sayso would like to upload a file to your OneDrive."),
        this.fileChip(name, content.sizeInBytes),
        content.description && el(".text.issubtle-true", content.description),
        el(".actions", form.button(".action", "Allow"), form.button(".action", "Decline")),
      ),
    );
  }
}
