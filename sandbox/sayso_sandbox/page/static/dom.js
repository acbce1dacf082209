// Builds elements. A string always becomes a text node, so nothing that a bot sends is read as HTML.

/** `el("p.note.small", "text", child)`. Missing children are skipped, and arrays are flattened. */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag || "div");
  node.className = classes.filter(Boolean).join(" ");
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

export function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === true) node.setAttribute(name, "");
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  return node;
}

export function button(spec, label, onClick) {
  const node = set(el(`button${spec}`, label), { type: "button" });
  node.addEventListener("click", () => onClick(node));
  return node;
}

export function link(address, label) {
  if (!/^(https?|mailto):/i.test(address)) return el("span", label);
  return set(el("a", label), { href: address, target: "_blank", rel: "noreferrer" });
}

export const botIcon = () => set(el("img.avatar"), { src: "/page/static/icon.svg", alt: "" });

export function initials(name) {
  const letters = name
    .split(/\s+/)
    .slice(0, 2)
    .map((word) => [...word][0]);
  return set(el("span.avatar.initials", letters.join("")), { "aria-hidden": "true" });
}

/** Said aloud, because leaving a part out would show less than the real client does. */
export const unknown = (type) => el("span.unknown", `The sandbox cannot draw “${type}”.`);

/** Make `nodes` the children of `parent`, without disturbing the focus or text in those already there. */
export function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  nodes.forEach((node, index) => {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
}
