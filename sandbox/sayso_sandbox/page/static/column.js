// What the two columns share: a log that grows downwards, a message box and a toast.

import { post } from "./api.js";
import { arrange, button, el, set } from "./dom.js";

const TOAST_MS = 8000;
/** How many pixels of an entry must show for it to count as seen. */
const GLIMPSE = 40;

export class Column {
  /** Everything in the log by name, in order of arrival. */
  #entries = new Map();
  /** Each entry's node as it was last laid out. */
  #shown = new Map();
  #unseen = [];
  #jump = button(".jump", "", () => this.reveal(this.#shown.get(this.#unseen[0])));
  #toastTimer;
  /** Whether the next entry probably answers something that the person typed. */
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
    this.log.after(set(this.#jump, { hidden: true }));
    this.log.addEventListener("scroll", () => this.#updateJump());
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
    if (this.#entries.get(name)?.version !== version) this.#entries.set(name, { version, node: draw() });
  }

  /** Drop the messages that are gone from the DM. */
  keepOnly(messages) {
    const ids = new Set(messages.map(({ id }) => id));
    for (const name of this.#entries.keys())
      if (typeof name === "string" && !ids.has(name)) this.#entries.delete(name);
  }

  /** Put something in the log that never changes. */
  append(draw) {
    this.place(Symbol(), "", () => draw(new Date()));
  }

  /** Show the entries without moving what is being read: a scroll could put another Approve under the pointer. */
  redraw() {
    // A hidden log cannot be measured, so it catches up when it is shown.
    if (!this.log.offsetParent) return;
    const top = this.log.scrollTop;
    const shown = [...this.#shown].filter(([name]) => this.#entries.has(name));
    const [name, node] = shown.find(([, one]) => one.offsetTop >= top) ?? shown.at(-1) ?? [];
    const distance = node?.offsetTop - top;
    const arrived = [...this.#entries.keys()].filter((one) => !this.#shown.has(one));
    this.#shown = new Map([...this.#entries].map(([key, entry]) => [key, entry.node]));
    arrange(this.log, this.#shown.size ? [...this.#shown.values()] : [this.empty]);
    if (node) this.log.scrollTop = this.#shown.get(name).offsetTop - distance;
    if (!arrived.length) return this.#updateJump();
    if (!node || this.#expecting) this.reveal();
    else this.#unseen.push(...arrived);
    this.#expecting = false;
    this.#updateJump();
  }

  /** Scroll to an entry, by default the newest: to its top, if it is taller than the log. */
  reveal(node = this.log.lastElementChild) {
    if (node) this.log.scrollTop = node.offsetTop - 8;
  }

  /** Offer a way down to the entries that have arrived below the fold. */
  #updateJump() {
    if (!this.log.offsetParent) return;
    const fold = this.log.scrollTop + this.log.clientHeight - GLIMPSE;
    this.#unseen = this.#unseen.filter((name) => this.#shown.get(name)?.offsetTop > fold);
    const count = this.#unseen.length;
    this.#jump.hidden = !count;
    this.#jump.textContent = `${count} new ${count === 1 ? "message" : "messages"} ↓`;
  }

  /** Show as much of a redrawn entry as fits, and always its top, so that it is read from the start. */
  rewind(name) {
    const node = this.#entries.get(name)?.node;
    if (!node) return;
    const toEnd = node.offsetTop + node.offsetHeight - this.log.clientHeight;
    this.log.scrollTop = Math.min(Math.max(this.log.scrollTop, toEnd), node.offsetTop - 8);
  }

  toast(text) {
    const node = this.root.querySelector(".toast");
    node.textContent = text;
    clearTimeout(this.#toastTimer);
    this.#toastTimer = setTimeout(() => (node.textContent = ""), TOAST_MS);
  }

  /** A file's name and size. With the platform's `id` for it, also its download. */
  fileChip(name, size, id) {
    const query = new URLSearchParams({ platform: this.platform, person: this.person.email, id });
    const amount = size < 1024 ? `${size} bytes` : `${Math.round(size / 1024).toLocaleString("en-US")} KB`;
    const kind = el("span.kind", /\.(\w{1,4})$/.exec(name)?.[1] ?? "file");
    const parts = [
      set(kind, { "aria-hidden": "true" }),
      el("span", el("b", name), size >= 0 && el("small", amount)),
    ];
    return id ? set(el("a.file", parts), { href: `/page/file?${query}` }) : el(".file", parts);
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
    // Some answers are no message, and a card that comes later must not pass for one.
    setTimeout(() => (this.#expecting = false), 1000);
  }
}
