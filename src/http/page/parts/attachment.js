// A file in a thread. Its bytes become pixels or text, and never a document, so nothing in it can run.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { action, complain, explain } from "./widgets.js";
import { size, visible } from "../core/words.js";

/** A larger one is fetched only on request. */
const AT_ONCE = 4e6;

/** Of a longer text, so many characters of each end are shown. */
const EACH_END = 40_000;

/** How PNG, JPEG, GIF and WebP start. A name proves nothing. */
const RASTER = /^(\x89PNG|\xff\xd8\xff|GIF8|RIFF[^]{4}WEBP)/;

/** @param {Message} message @param {Attachment} file @param {number} n */
export function attachment({ id }, file, n) {
  /** @returns {Promise<Blob>} */
  const fetchIt = () => get(`messages/${id}/attachment`, { n: String(n) });
  const place = h("div", {});
  const show = async () => {
    const shown = await fetchIt()
      .then((blob) => preview(blob, file.name))
      .catch((error) => h("p", {}, explain(error)));
    place.replaceChildren(shown);
  };
  const save = () => fetchIt().then((blob) => download(blob, file), complain);
  if (file.size <= AT_ONCE) show();
  else place.append(action("Show", show));
  const button = h(
    "button",
    { class: "quiet", "aria-label": `Download ${visible(file.name)}`, click: save },
    "Download",
  );
  const caption = h("figcaption", {}, h("code", {}, visible(file.name)), h("span", {}, size(file.size)), button);
  return h("figure", { class: "attachment" }, caption, place);
}

/** @param {Blob} blob @param {string} name @returns {Promise<Node | string>} */
async function preview(blob, name) {
  const bytes = new Uint8Array(await blob.arrayBuffer());
  if (RASTER.test(String.fromCharCode(...bytes.subarray(0, 12)))) {
    const picture = await createImageBitmap(blob).catch(() => undefined);
    if (!picture) return "";
    const canvas = h("canvas", {
      width: picture.width,
      height: picture.height,
      role: "img",
      "aria-label": visible(name),
    });
    canvas.getContext("2d")?.drawImage(picture, 0, 0);
    return canvas;
  }
  return bytes.includes(0) || !bytes.length ? "" : lines(new TextDecoder().decode(bytes));
}

/** @param {string} text */
function lines(text) {
  const left = text.length - 2 * EACH_END;
  const shown =
    left > 0
      ? `${text.slice(0, EACH_END)}\n[… ${left} more characters, which the download has …]\n${text.slice(-EACH_END)}`
      : text;
  const all = shown.split(/\r?\n/).map((line) => `${visible(line)}\n`);
  if (!/^@@ -\d/m.test(shown)) return h("pre", { tabindex: 0 }, all.join(""));
  /** @type {Record<string, string>} */
  const tones = { "+": "added", "-": "removed", "@": "hunk" };
  return h("pre", { tabindex: 0 }, ...all.map((line) => h("span", { class: tones[line.charAt(0)] }, line)));
}

/** The blob's type is one that no browser shows. @param {Blob} blob @param {Attachment} file */
function download(blob, file) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: file.file_name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
