// Slack's three kinds of text: plain_text, mrkdwn and rich_text.

import { slackDate } from "./dates.js";
import { el, link, unknown } from "./dom.js";

const EMOJI = new Map(
  Object.entries({
    white_check_mark: "✅",
    x: "❌",
    warning: "⚠️",
    hourglass: "⌛",
    no_entry: "⛔",
    paperclip: "📎",
    bell: "🔔",
  }),
);
const STYLES = { "*": "b", _: "i", "~": "s" };
const MARKUP = /```([^]+?)```|`([^`\n]+)`|<([^<>\n]+)>|(?<![\w*~])([*_~])(\S|\S[^\n]*?\S)\4(?![\w])/g;

const emoji = (text) => text.replace(/:(\w+):/g, (all, name) => EMOJI.get(name) ?? all);
export const decode = (text) =>
  text.replace(/&(amp|lt|gt);/g, (_, name) => ({ amp: "&", lt: "<", gt: ">" })[name]);

function bracketed(inside) {
  const [target, label] = inside.split(/\|(.*)/).map(decode);
  if (target.startsWith("!date^")) {
    const [, seconds, template = ""] = target.split("^");
    return slackDate(seconds, template);
  }
  if (/^[@#!]/.test(target))
    return el("span.mention", target[0] === "#" ? "#" : "@", label ?? target.slice(1));
  return link(target, label ?? target);
}

export function mrkdwn(text) {
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(MARKUP)) {
    const [all, fenced, code, inside, mark, styled] = match;
    parts.push(emoji(decode(text.slice(done, match.index))));
    if (fenced) parts.push(el("pre", decode(fenced.replace(/^\n/, ""))));
    else if (code) parts.push(el("code", decode(code)));
    else if (inside) parts.push(bracketed(inside));
    else parts.push(el(STYLES[mark], mrkdwn(styled)));
    done = match.index + all.length;
  }
  return [...parts, emoji(decode(text.slice(done)))];
}

export function textObject(object) {
  if (!object) return null;
  if (object.type === "mrkdwn") return mrkdwn(object.text);
  return object.emoji === false ? decode(object.text) : emoji(decode(object.text));
}

const INLINE = {
  text: ({ text }) => text,
  link: ({ url, text }) => link(url, text ?? url),
  date: ({ timestamp, format }) => slackDate(timestamp, format),
  emoji: ({ name }) => emoji(`:${name}:`),
  user: ({ user_id }) => el("span.mention", `@${user_id}`),
  broadcast: ({ range }) => el("span.mention", `@${range}`),
};

function inline(element) {
  let node = INLINE[element.type]?.(element) ?? unknown(element.type);
  for (const [style, tag] of Object.entries({ code: "code", bold: "b", italic: "i", strike: "s" })) {
    if (element.style?.[style]) node = el(tag, node);
  }
  return node;
}

export function richText(part) {
  if (part.type === "rich_text_list") {
    return el(
      part.style === "ordered" ? "ol" : "ul",
      part.elements.map((item) => el("li", richText(item))),
    );
  }
  const tag = {
    rich_text_section: ".text",
    rich_text_preformatted: "pre",
    rich_text_quote: "blockquote.text",
  }[part.type];
  if (!tag) return unknown(part.type);
  const node = el(tag, part.elements.map(inline));
  return part.border ? el("blockquote", node) : node;
}
