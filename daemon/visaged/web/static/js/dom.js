// Building pages. Text only ever becomes text nodes, so no name can be taken for markup.

const SVG_TAGS = new Set(["svg", "use", "polygon"]);

/** `h("a.card", { href, onclick }, "text", child)`. Attributes are optional; false and null are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") setStyle(element, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Like `fill`, but children that are in place stay there, and so keep the keyboard's focus. */
export function arrange(element, children) {
  for (const child of [...element.children]) if (!children.includes(child)) child.remove();
  children.forEach((child, place) => {
    if (element.children[place] !== child) element.insertBefore(child, element.children[place] ?? null);
  });
}

/** Like `fill`, but a child that looks the same as its successor stays, with the focus and its loaded pictures. */
export function renew(element, ...children) {
  const spare = new Set(element.children);
  arrange(element, children.flat(Infinity).filter(Boolean).map((child) => {
    const same = [...spare].find((each) => each.isEqualNode(child));
    return spare.delete(same) ? same : child;
  }));
  return element;
}

export function setStyle(element, style) {
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
}

export const icon = (name) => h("svg.icon", { "aria-hidden": "true" }, h("use", { href: `#${name}` }));

export const field = (label, control) => h("label.field", h("span", label), control);

export const select = (name, options) =>
  h("select", { name }, options.map(([value, label]) => h("option", { value }, label)));

export const heading = (title, subtitle, ...actions) =>
  h("header.heading", h("div", h("h1", { dir: "auto" }, title), h("p.muted", subtitle)), h("div.row", actions));

export const backLink = (href, label) => h("div", h("a.back", { href }, icon("back"), label));

export const empty = (symbol, title, text, ...next) =>
  h("div.card.empty", icon(symbol), h("h2", title), h("p", text), next);

export const face = (src, size = "") =>
  src ? h(`img.face.${size}`, { loading: "lazy", src, alt: "" }) : h(`div.face.${size}`, icon("person"));
