// The buttons and inputs of one screen. The stand-ins know both by their labels, as a person does.

import { post } from "./api.js";
import { button, el, set } from "./dom.js";

let lastId = 0;
const newId = () => `field-${++lastId}`;

export class Form {
  #labels = [];
  #busy = false;
  #submitter;

  /** `outer` are the fields of the cards around this one, which its buttons send too. */
  constructor(screen, onOutcome, outer = []) {
    this.screen = screen;
    this.onOutcome = onOutcome;
    this.fields = [...outer];
  }

  /** Call in the order of the JSON: buttons that share a label are told apart by position. */
  presser(label) {
    const nth = this.#labels.filter((other) => other === label).length;
    this.#labels.push(label);
    return (values = {}) => post("press", { key: this.screen.key, label, nth, values });
  }

  button(spec, label) {
    const press = this.presser(label);
    return button(spec, label, (node) => this.#submit(node, press));
  }

  /** Name the button that Enter presses. The first one to be named stays. */
  submitWith(node) {
    this.#submitter ??= node;
  }

  /** An untouched input is left out of a press, so that it goes back exactly as it was prefilled. */
  touched() {
    return this.fields.filter(({ control, first }) => control.read() !== first);
  }

  /** Add a labelled input, given one of the controls below. */
  field(control, { label, caption = label, hint, optional, id }) {
    const error = set(el("p.error"), { role: "alert" });
    const grouped = control.node.matches("div");
    control.node.id = newId();
    const title = grouped
      ? el("legend.label", caption)
      : set(el("label.label", caption), { for: control.node.id });
    if (optional) title.classList.add("optional");
    if (!caption && !grouped) set(control.node, { "aria-label": label });
    const node = el(grouped ? "fieldset.field" : ".field", caption && title, control.node);
    node.append(...[hint && el("p.hint", hint), error].filter(Boolean));
    node.addEventListener("keydown", (event) => {
      // In a box of several lines, Enter alone starts the next one.
      const sends = event.target.matches("input") || event.ctrlKey || event.metaKey;
      if (event.key === "Enter" && sends && !event.isComposing && !event.repeat) this.#submitter?.click();
    });
    this.fields.push({ id, label, control, error, first: control.read() });
    return node;
  }

  async #submit(node, press) {
    if (this.#busy) return;
    this.#busy = true;
    node.classList.add("busy");
    const outcome = await press(
      Object.fromEntries(this.touched().map(({ label, control }) => [label, control.read()])),
    );
    this.#busy = false;
    node.classList.remove("busy");
    for (const field of this.fields) {
      const wrong = Object.hasOwn(outcome.errors, field.label);
      field.error.textContent = wrong ? outcome.errors[field.label] : "";
      field.control.node.setAttribute("aria-invalid", wrong);
    }
    this.fields.find(({ error }) => error.textContent)?.error.scrollIntoView({ block: "nearest" });
    this.onOutcome(outcome);
  }
}

/** A "…" button that shows and hides these buttons. */
export function overflow(buttons) {
  const list = set(el(".menu", buttons), { hidden: true });
  const show = (open) => {
    list.hidden = !open;
    toggle.setAttribute("aria-expanded", open);
    if (open) list.scrollIntoView({ block: "nearest" });
  };
  const toggle = button(".action.more", "…", () => show(list.hidden));
  list.addEventListener("click", () => show(false));
  return [set(toggle, { "aria-label": "More options", "aria-expanded": "false" }), list];
}

function single(node) {
  return { node, read: () => node.value, copy: (other) => (node.value = other.value) };
}

export function textBox({ type = "text", multiline, value, placeholder, maxLength }) {
  const node = multiline ? set(el("textarea"), { rows: 4 }) : set(el("input"), { type });
  set(node, { placeholder, maxlength: maxLength || undefined }).value = value ?? "";
  return single(node);
}

/** `options` are `{ label, chosen }`, here and in `choices`. */
export function dropDown(options, placeholder = "Select an option") {
  const items = options.map(({ label, chosen }) => new Option(label, label, chosen, chosen));
  return single(el("select", !options.some(({ chosen }) => chosen) && new Option(placeholder, ""), items));
}

let directory = [];
export const offerPeople = (people) => (directory = people);

/** A people picker. The stand-ins know a person by their email, and the bot by their `id`. */
export function peoplePicker(platform, id) {
  const items = directory
    .filter(({ ids }) => ids[platform])
    .map(({ name, email, ids }) => new Option(name, email, ids[platform] === id, ids[platform] === id));
  return single(el("select", new Option("Select a person", ""), items));
}

export function choices(type, options) {
  const name = newId();
  const boxes = options.map(({ label, chosen }) =>
    set(el("input"), { type, name, value: label, checked: chosen }),
  );
  const ticked = (node) => [...node.querySelectorAll(":checked")].map((box) => box.value);
  const node = el(
    ".choices",
    boxes.map((box) => el("label", box, el("span", box.value))),
  );
  return {
    node,
    read: () => ticked(node).join(","),
    copy: (other) => boxes.forEach((box) => (box.checked = ticked(other).includes(box.value))),
  };
}
