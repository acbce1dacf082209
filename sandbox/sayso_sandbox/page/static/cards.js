// Draws Adaptive Cards the way Teams does.

import { cardDates } from "./dates.js";
import { button, el, link, set, unknown } from "./dom.js";
import { choices, dropDown, Form, overflow, peoplePicker, textBox } from "./form.js";

const MARKDOWN = /\*\*(\S.*?)\*\*|(?<!\w)[_*](\S.*?)[_*](?!\w)|\[([^\]]+)\]\(([^)\s]+)\)/g;

/** Class names such as `size-large`. The schema lets these values come in any letter case. */
function looks(element, ...properties) {
  const given = properties.filter((name) => element[name]);
  return given.map((name) => `.${name}-${element[name]}`.toLowerCase()).join("");
}

const textLooks = (element) =>
  looks(element, "size", "weight", "color", "isSubtle", "fontType", "italic", "strikethrough");

function markdown(text) {
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(MARKDOWN)) {
    const [all, bold, italic, label, address] = match;
    parts.push(text.slice(done, match.index));
    parts.push(address ? link(address, label) : el(bold ? "b" : "i", markdown(bold ?? italic)));
    done = match.index + all.length;
  }
  return [...parts, text.slice(done)];
}

/** A single newline is only a space in Teams' markdown. */
export const prose = (text) => markdown(cardDates(text).replace(/(?<!\n)\n(?!\n)/g, " "));

function run(inline) {
  if (typeof inline === "string") return cardDates(inline);
  const node = el(`span${textLooks(inline)}`, cardDates(inline.text));
  return inline.selectAction?.type === "Action.OpenUrl" ? link(inline.selectAction.url, node) : node;
}

const CONTROLS = {
  "Input.Text": (input) => textBox({ ...input, type: "text", multiline: input.isMultiline }),
  "Input.Number": (input) => textBox({ ...input, type: "number" }),
  "Input.Date": (input) => textBox({ ...input, type: "date" }),
  "Input.Toggle": ({ title, value, valueOn = "true" }) => {
    const box = choices("checkbox", [{ label: title, chosen: value === valueOn }]);
    return { node: box.node, read: () => `${box.node.querySelector("input").checked}` };
  },
  "Input.ChoiceSet": (input) => {
    if (input["choices.data"]) return peoplePicker("teams", input.value);
    const chosen = input.isMultiSelect ? (input.value ?? "").split(",") : [input.value];
    const options = input.choices.map(({ title, value }) => ({
      label: title,
      chosen: chosen.includes(value),
    }));
    if (input.isMultiSelect) return choices("checkbox", options);
    return input.style?.toLowerCase() === "expanded"
      ? choices("radio", options)
      : dropDown(options, input.placeholder);
  },
};

function input(element, form) {
  const label = element.label || element.title || element.placeholder || element.id;
  const node = form.field(CONTROLS[element.type](element), { label, caption: element.label ?? "" });
  node.classList.toggle("required", Boolean(element.isRequired));
  return node;
}

function column(element, form) {
  const node = container(element, form);
  const width = `${element.width ?? "stretch"}`.toLowerCase();
  if (width === "auto") node.style.flex = "0 1 auto";
  else node.style.flex = width.endsWith("px") ? `0 0 ${width}` : `${Number(width) || 1} 1 0`;
  return node;
}

function container(element, form) {
  const style = looks(element, "style", "bleed", "verticalContentAlignment");
  return el(`.stack${element.style ? ".padded" : ""}${style}`, items(element.items, form));
}

/** One of a set's ShowCards is open at a time, in `drawer`. A closed one keeps what was typed in it. */
function showCard(action, form, drawer) {
  const open = form.presser(action.title);
  let inner;
  const toggle = button(".action", action.title, async () => {
    if (!inner) {
      const outcome = await open();
      if (!outcome.screen) return form.onOutcome(outcome);
      inner = card(action.card, new Form(outcome.screen, form.onOutcome, form.fields));
    }
    const opening = !inner.isConnected;
    for (const other of toggle.parentElement.querySelectorAll("[aria-expanded]")) {
      other.setAttribute("aria-expanded", opening && other === toggle);
    }
    drawer.replaceChildren(...(opening ? [inner] : []));
    drawer.querySelector("input, textarea, select")?.focus({ preventScroll: true });
    drawer.scrollIntoView({ block: "nearest" });
  });
  return set(toggle, { "aria-expanded": "false" });
}

function actionSet(actions, form) {
  const drawer = el(".drawer");
  const tucked = (at) => actions[at].mode?.toLowerCase() === "secondary";
  const buttons = actions.map((action, at) => {
    if (action.isEnabled === false) return set(el("button.action", action.title), { disabled: true });
    if (action.type === "Action.ShowCard") return showCard(action, form, drawer);
    const sends = action.type === "Action.Execute" || action.type === "Action.Submit";
    if (!sends) return unknown(action.type);
    const node = form.button(tucked(at) ? ".option" : ".action", action.title);
    if (action.associatedInputs?.toLowerCase() !== "none") form.submitWith(node);
    return node;
  });
  const front = buttons.filter((_, at) => !tucked(at));
  const menu = buttons.filter((_, at) => tucked(at));
  return el("", el(".actions", front, menu.length && overflow(menu)), drawer);
}

const ELEMENTS = {
  // Teams cuts a TextBlock to one line unless it is told to wrap.
  TextBlock: (block) => el(`${block.wrap ? ".text" : ".clipped"}${textLooks(block)}`, prose(block.text)),
  RichTextBlock: (block) => el(".text", block.inlines.map(run)),
  FactSet: ({ facts }) =>
    el(
      ".facts",
      facts.map(({ title, value }) => [el("b", prose(title)), el("", prose(value))]),
    ),
  Container: container,
  Column: column,
  ColumnSet: ({ columns = [] }, form) =>
    el(
      ".columns",
      items(
        columns.map((one) => ({ type: "Column", ...one })),
        form,
      ),
    ),
  ActionSet: ({ actions }, form) => actionSet(actions, form),
};

function item(element, form) {
  if (element.isVisible === false) return null;
  const draw = ELEMENTS[element.type] ?? (CONTROLS[element.type] && input);
  if (!draw) return element.fallback?.type ? item(element.fallback, form) : unknown(element.type);
  const node = draw(element, form);
  node.className += looks(element, "spacing", "separator", "horizontalAlignment").replaceAll(".", " ");
  return node;
}

const items = (elements, form) => (elements ?? []).map((element) => item(element, form));

export function card(content, form) {
  return el(".stack", items(content.body, form), content.actions?.length && actionSet(content.actions, form));
}
