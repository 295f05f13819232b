// Highlighting parts of the text in an element. The text itself never changes.

import { all, h } from "../core/dom.js";

/**
 * Wraps each span of the element's text in `<mark>`. A span that crosses an element's edge gets several.
 * @param {HTMLElement} element
 * @param {Span[]} spans In order, as offsets in its `textContent`.
 */
export function addMarks(element, spans) {
  let nodeStart = 0;
  for (const node of textNodes(element)) {
    const nodeEnd = nodeStart + node.length;
    const inNode = spans.filter((span) => span.start < nodeEnd && span.end > nodeStart);

    // The last comes first, since wrapping splits the node and leaves only what is before the mark in it.
    for (const span of inNode.toReversed()) {
      const range = new Range();
      range.setStart(node, Math.max(span.start, nodeStart) - nodeStart);
      range.setEnd(node, Math.min(span.end, nodeEnd) - nodeStart);
      range.surroundContents(h("mark", {}));
    }
    nodeStart = nodeEnd;
  }
}

/** @param {HTMLElement} element */
export function removeMarks(element) {
  for (const mark of all(element, "mark")) {
    const parent = mark.parentElement;
    mark.replaceWith(...mark.childNodes);
    parent?.normalize();
  }
}

/** Scrolls a box so that a mark in it is in its middle, and moves nothing else. @param {Element} box @param {Element} mark */
export function centreIn(box, mark) {
  const frame = box.getBoundingClientRect();
  const target = mark.getBoundingClientRect();
  box.scrollTop += target.top - frame.top - frame.height / 2;
  if (target.left < frame.left || target.right > frame.right) {
    box.scrollLeft += target.left - frame.left - frame.width / 2;
  }
}

/** @param {HTMLElement} element */
function textNodes(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  for (let node = walker.nextNode(); node instanceof Text; node = walker.nextNode()) {
    nodes.push(node);
  }
  return nodes;
}
