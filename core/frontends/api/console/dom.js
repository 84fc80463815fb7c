// Builds elements, and brings those on the page up to date. Nothing here parses HTML, so a user's
// text can only ever be text.

const svgTags = new Set(['svg', 'g', 'path', 'rect', 'text']);

/** An attribute whose value is a function, such as `onclick`, becomes a handler. */
export function h(tag, attributes, ...children) {
  const element = svgTags.has(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  element.handlers = {};
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === 'function') element[name] = element.handlers[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value === true ? '' : value);
  }
  element.append(...children.flat(Infinity).filter(child => child != null && child !== false));
  return element;
}

/** Makes `shown` like `fresh`, and keeps the focus, what has been typed, and what has been opened. */
export function update(shown, fresh) {
  const keyOf = node => node.getAttribute?.('data-key');
  if (shown.nodeName !== fresh.nodeName || keyOf(shown) !== keyOf(fresh)) return shown.replaceWith(fresh);
  if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== 'open') shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  for (const name in shown.handlers) shown[name] = null;
  Object.assign(shown, fresh.handlers, { handlers: fresh.handlers });

  const children = [...fresh.childNodes];
  const keys = new Set(children.map(keyOf));
  for (const old of [...shown.childNodes]) {
    if (keyOf(old) && !keys.has(keyOf(old))) old.remove();
  }
  const kept = new Set([...shown.childNodes].map(keyOf));
  children.forEach((child, place) => {
    const old = shown.childNodes[place];
    if (!old || (keyOf(child) && !kept.has(keyOf(child)))) shown.insertBefore(child, old ?? null);
    else update(old, child);
  });
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
}
