// Describe the page with h(), and patch() changes only what differs, so that focus, selections
// and half-made clicks survive each refresh. Text only ever goes into text nodes and attributes.

/** h("tag.class.class", {attribute, key, onevent, paint}, ...children) */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const given = rest[0]?.constructor === Object && !rest[0].tag ? rest.shift() : {};
  const props = { ...given, class: [...classes, given.class].filter(Boolean).join(" ") || null };
  return { tag: tag || "div", props, children: rest };
}

export const panel = (title, ...content) =>
  h("section.panel", { key: title }, h("h2", title), content);

export const form = (key, send, ...fields) =>
  h("form", { key, onsubmit: (event) => (event.preventDefault(), send(event.target)) }, fields);

export const options = (pairs, chosen) =>
  pairs.map(([value, words]) =>
    h("option", { key: value, value, selected: value === chosen }, words),
  );

/** If the focused control goes, focus stays on what held it, and never on the next one's button. */
export function keepingFocus(change) {
  const holders = [];
  for (let node = document.activeElement; node && node !== document.body; node = node.parentElement)
    holders.push(node);
  change();
  const holder = holders.find((node) => node.isConnected);
  if (!holder || document.activeElement !== document.body) return;
  if (holder !== holders[0]) holder.tabIndex = -1;
  holder.focus({ preventScroll: true });
}

export function patch(parent, children) {
  const wanted = children.flat(Infinity).filter((child) => child || child === 0);
  const spare = Map.groupBy(parent.childNodes, (node) => node.identity);
  const nodes = wanted.map((child) => {
    const identity = child.tag ? `${child.tag} ${child.props.key ?? child.props.class}` : "text";
    const node = spare.get(identity)?.shift() ?? create(child, identity);
    return [node, child];
  });
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const [node, child] of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (child.tag) update(node, child);
    else if (node.data !== String(child)) node.data = child;
  }
}

function create(child, identity) {
  const node = child.tag ? document.createElement(child.tag) : document.createTextNode("");
  return Object.assign(node, { identity });
}

function update(node, { props, children }) {
  const before = node.props ?? {};
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (value === before[name] || name === "key" || name === "paint") continue;
    if (name.startsWith("on")) node[name] = value;
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.props = props;
  if (props.paint)
    props.paint(node); // a chart owns its children
  else patch(node, children);
}
