// A file in a thread. Its bytes become pixels or text, and never a document, so nothing in it can run.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { size, visible } from "../core/words.js";
import { textView } from "./text.js";
import { openViewer } from "./viewer.js";
import { action, complain, explain } from "./widgets.js";

/** A file of more bytes than this is fetched only on request. */
const LARGEST_UNASKED = 4e6;
/** How long the browser has to start a download, in milliseconds. */
const DOWNLOAD_TIME = 60_000;

/** How PNG, JPEG, GIF and WebP start. A name proves nothing. */
const RASTER = /^(\x89PNG|\xff\xd8\xff|GIF8|RIFF[^]{4}WEBP)/;

/**
 * A file, and where the API has it.
 * @typedef {object} Source
 * @property {Attachment} file
 * @property {string} messageId
 * @property {number} index
 */

/** @param {Source} source */
export function attachment(source) {
  const name = visible(source.file.name);
  const save = action("Download", () => download(source).catch(complain));
  save.ariaLabel = `Download ${name}`;
  const caption = h("figcaption", {}, h("code", {}, name), h("span", {}, size(source.file.size)), save);

  const slot = h("div", {});
  if (source.file.size <= LARGEST_UNASKED) showPreview(source, slot);
  else slot.append(action("Show", () => showPreview(source, slot)));

  return h("figure", { class: "attachment" }, caption, slot);
}

/** @param {Source} source @returns {Promise<Blob>} */
function fetchFile({ messageId, index }) {
  return get(`messages/${messageId}/attachment`, { n: String(index) });
}

/** The slot is busy meanwhile, which tells the scroller that it will grow. @param {Source} source @param {HTMLElement} slot */
async function showPreview(source, slot) {
  slot.ariaBusy = "true";
  slot.replaceChildren(notice("Fetching…"));
  try {
    const blob = await fetchFile(source);
    slot.replaceChildren(await preview(blob, visible(source.file.name)));
  } catch (error) {
    const retry = action("Try again", () => showPreview(source, slot));
    slot.replaceChildren(notice(explain(error)), retry);
  } finally {
    slot.ariaBusy = null;
  }
}

/** @param {string} text */
function notice(text) {
  return h("p", { class: "notice" }, text);
}

/** @param {Blob} blob @param {string} name */
async function preview(blob, name) {
  const bytes = new Uint8Array(await blob.arrayBuffer());
  if (!bytes.length) return notice("This file is empty.");

  const start = String.fromCharCode(...bytes.subarray(0, 12));
  if (RASTER.test(start)) return pictureView(blob, name);
  if (bytes.includes(0)) return notice("Not shown: it is neither text nor a PNG, JPEG, GIF or WebP picture.");
  return textView(new TextDecoder().decode(bytes), name);
}

/** @param {Blob} blob @param {string} name */
async function pictureView(blob, name) {
  const picture = await createImageBitmap(blob).catch(() => undefined);
  if (!picture) return notice("Not shown: the picture is damaged, or too large for the browser.");

  const small = canvasOf(picture, name);
  picture.close();
  const click = () => openViewer(name, h("div", { class: "whole", tabindex: 0 }, canvasOf(small, name)));
  return h("button", { class: "picture", "aria-label": `Show ${name} at full size`, click }, small);
}

/** @param {ImageBitmap | HTMLCanvasElement} picture @param {string} name */
function canvasOf(picture, name) {
  const canvas = h("canvas", { width: picture.width, height: picture.height, role: "img", "aria-label": name });
  canvas.getContext("2d")?.drawImage(picture, 0, 0);
  return canvas;
}

/** The blob's type is one that no browser shows. @param {Source} source */
async function download(source) {
  const href = URL.createObjectURL(await fetchFile(source));
  h("a", { href, download: source.file.file_name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_TIME);
}
