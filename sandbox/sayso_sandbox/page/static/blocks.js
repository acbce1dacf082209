// Draws Slack's Block Kit.

import { el, unknown } from "./dom.js";
import { choices, dropDown, overflow, peoplePicker, textBox } from "./form.js";
import { decode, richText, textObject } from "./mrkdwn.js";

function options(element) {
  const chosen = [element.initial_option, ...(element.initial_options ?? [])].map((option) => option?.value);
  const all = element.options ?? element.option_groups.flatMap((group) => group.options);
  return all.map(({ text, value }) => ({ label: decode(text.text), chosen: chosen.includes(value) }));
}

const CONTROLS = {
  plain_text_input: (element) =>
    textBox({
      multiline: element.multiline,
      value: element.initial_value,
      placeholder: element.placeholder?.text,
    }),
  datepicker: (element) => textBox({ type: "date", value: element.initial_date }),
  users_select: (element) => peoplePicker("slack", element.initial_user),
  static_select: (element) => dropDown(options(element), element.placeholder?.text),
  radio_buttons: (element) => choices("radio", options(element)),
  checkboxes: (element) => choices("checkbox", options(element)),
};

function interactive(element, form) {
  if (element.type === "overflow") {
    return overflow(element.options.map(({ text }) => form.button(".option", textObject(text))));
  }
  if (element.type !== "button") return unknown(element.type);
  return form.button(`.action.${element.style ?? ""}`, textObject(element.text));
}

const BLOCKS = {
  header: (block) => el("h3", textObject(block.text)),
  divider: () => el("hr"),
  rich_text: (block) => el(".rich", block.elements.map(richText)),
  actions: (block, form) =>
    el(
      ".actions",
      block.elements.map((element) => interactive(element, form)),
    ),
  context: (block) =>
    el(
      ".context",
      block.elements.map((element) => {
        return element.text ? el("span.text", textObject(element)) : unknown(element.type);
      }),
    ),
  section: (block, form) =>
    el(
      ".section",
      el(
        ".words",
        block.text && el(".text", textObject(block.text)),
        block.fields &&
          el(
            ".pairs",
            block.fields.map((field) => el(".text", textObject(field))),
          ),
      ),
      block.accessory && interactive(block.accessory, form),
    ),
  input: (block, form) => {
    const control = CONTROLS[block.element.type]?.(block.element);
    if (!control) return unknown(block.element.type);
    return form.field(control, {
      id: block.block_id && `${block.block_id}/${block.element.action_id}`,
      label: decode(block.label.text),
      hint: textObject(block.hint),
      optional: block.optional,
    });
  },
};

export function drawBlocks(blocks, form) {
  return el(
    ".blocks",
    blocks.map((block) => BLOCKS[block.type]?.(block, form) ?? unknown(block.type)),
  );
}
