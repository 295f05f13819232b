// Building and updating elements. Strings only ever become text.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string | number | boolean | null | undefined | (() => unknown)>} attributes
 *   A function is a listener, and a name that starts with `--` is a CSS variable.
 * @param {...Child} children
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, () => value());
    else if (value === false || value === null || value === undefined) continue;
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, String(value));
  }
  element.append(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...Element} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @template {HTMLElement} T @param {string} id @param {new () => T} kind */
export function field(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page lacks #${id}`);
  return element;
}

/** @param {string} id */
export const byId = (id) => field(id, HTMLElement);

/** @param {ParentNode} parent @param {string} selector */
export const all = (parent, selector) =>
  [...parent.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);

/** Leaves equal text alone, so that a screen reader does not repeat it. @param {HTMLElement} element @param {string} text */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {WeakMap<Element, string>} */
const stamps = new WeakMap();

/**
 * Makes the children match `parts`. Those that have not changed keep their selection, and the focus stays put.
 * @param {HTMLElement} parent @param {Part[]} parts
 */
export function reconcile(parent, parts) {
  const known = new Map(all(parent, ":scope > *").map((child) => [child.dataset.key, child]));
  const focused = document.activeElement;
  const controls = (/** @type {HTMLElement} */ child) => [child, ...all(child, "button, a, summary")];
  /** @type {HTMLElement | undefined} */
  let heir;
  const children = parts.map(({ key, stamp, build, update }) => {
    const [old, text] = [known.get(key), JSON.stringify(stamp ?? null)];
    const child = old && stamps.get(old) === text ? old : build();
    child.dataset.key = key;
    stamps.set(child, text);
    update?.(child);
    if (old?.contains(focused))
      heir = controls(child)[controls(old).findIndex((control) => control === focused)] ?? child;
    return child;
  });
  const kept = new Set(children);
  known.forEach((child) => kept.has(child) || child.remove());
  let place = parent.firstElementChild;
  for (const child of children) {
    if (child === place) place = child.nextElementSibling;
    else parent.insertBefore(child, place);
  }
  if (heir && focused !== document.activeElement && !parent.contains(document.activeElement))
    heir.focus({ preventScroll: true });
}
