// What the two columns share: a log that grows downwards, a message box and a toast.

import { post } from "./api.js";
import { arrange, el, set } from "./dom.js";

const TOAST_MS = 8000;

export class Column {
  /** Everything in the log by name, in order of arrival. */
  #entries = new Map();
  #grew = false;
  #toastTimer;
  /** Whether the next entry probably answers something that the person did. */
  #expecting = false;

  constructor(platform, person) {
    this.platform = platform;
    this.person = person;
    this.root = document.querySelector(`[data-platform="${platform}"]`);
    this.log = this.root.querySelector(".log");
    this.composer = this.root.querySelector(".composer");
    this.root.querySelector(".me").textContent = person.email;
    this.present = person.platforms.includes(platform);
    this.composer.hidden = !this.present;
    const note = this.present
      ? "No messages yet. When an agent asks, its card appears here."
      : `${person.name} has no account here.`;
    this.empty = el(".empty", el("p", note));
    this.log.addEventListener("click", ({ target }) => (this.#expecting ||= target.matches("button")));
    this.composer.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#say(this.composer.querySelector("input"));
    });
  }

  send(deed, body = {}) {
    return post(deed, { platform: this.platform, person: this.person.email, ...body });
  }

  /** Put something in the log. It is redrawn only when `version` changes, which keeps half-typed text. */
  place(name, version, draw) {
    const old = this.#entries.get(name);
    if (old?.version === version) return;
    const at = old?.at ?? new Date();
    const node = draw(at);
    this.#entries.set(name, { version, at, node });
    if (!old) this.#grew = true;
  }

  /** Drop the messages that are gone from the DM. */
  keepOnly(messages) {
    const ids = new Set(messages.map(({ id }) => id));
    for (const name of this.#entries.keys())
      if (typeof name === "string" && !ids.has(name)) this.#entries.delete(name);
  }

  /** Put something in the log that never changes. */
  append(draw) {
    this.place(Symbol(), "", draw);
  }

  redraw() {
    const nodes = [...this.#entries.values()].map(({ node }) => node);
    const wasAtEnd = this.log.scrollHeight - this.log.scrollTop - this.log.clientHeight < 40;
    // Scrolling under someone who is reading further up could put another card's Approve under their pointer.
    const reading = !wasAtEnd && this.log.matches(":hover");
    arrange(this.log, nodes.length ? nodes : [this.empty]);
    if (!this.#grew) return;
    if (this.#expecting || !reading) this.reveal();
    this.#grew = this.#expecting = false;
  }

  /** Scroll to the newest entry: to its top, if it is taller than the log. */
  reveal() {
    const node = this.log.lastElementChild;
    if (node) this.log.scrollTop = node.offsetTop - 8;
  }

  /** Bring an entry's top back into view, so that its next page is read from the start. */
  rewind(name) {
    const node = this.#entries.get(name)?.node;
    if (node) this.log.scrollTop = Math.min(this.log.scrollTop, node.offsetTop - 8);
  }

  toast(text) {
    const node = this.root.querySelector(".toast");
    node.textContent = text;
    clearTimeout(this.#toastTimer);
    this.#toastTimer = setTimeout(() => (node.textContent = ""), TOAST_MS);
  }

  /** A download if the file is among those `delivered`, else only its name and size. */
  fileChip(name, delivered, offeredSize) {
    const file = delivered.find((one) => one.name === name);
    const size = file?.size ?? offeredSize;
    const query = new URLSearchParams({ platform: this.platform, person: this.person.email, name });
    const amount = size < 1024 ? `${size} bytes` : `${Math.round(size / 1024).toLocaleString("en-US")} KB`;
    const kind = el("span.kind", /\.(\w{1,4})$/.exec(name)?.[1] ?? "file");
    const parts = [
      set(kind, { "aria-hidden": "true" }),
      el("span", el("b", name), size >= 0 && el("small", amount)),
    ];
    return file ? set(el("a.file", parts), { href: `/page/file?${query}` }) : el(".file", parts);
  }

  async #say(input) {
    const text = input.value.trim();
    input.value = "";
    if (!text) return;
    this.append((at) => this.drawOwn(text, at));
    this.redraw();
    this.reveal();
    this.#expecting = true;
    this.tell(await this.send("say", { text }));
  }
}
