// What a task's check came to, and what has landed.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, list, taskName, visible } from "../core/words.js";
import { openWhole } from "./text.js";
import { complain, tag } from "./widgets.js";

/** @param {Diffstat} diffstat */
export function describeDiffstat({ files, insertions, deletions }) {
  return `${count(files, "file")}, +${insertions} -${deletions}`;
}

/**
 * The lines of a task's card. A check proves only that a command passed, so changed tests are pointed out.
 * @param {Task} task
 */
export function checkLines({ check, check_text, touched_tests }) {
  const lines = [];
  if (check?.command)
    lines.push(h("span", { class: "check facts" }, statusTag(check), h("code", {}, visible(check.command))));
  if (check_text) lines.push(h("span", { class: "check" }, check_text));
  if (touched_tests.length) {
    lines.push(h("span", { class: "check touched" }, `changed or deleted tests: ${visible(list(touched_tests))}`));
  }
  return lines;
}

/** @param {Check} check */
function statusTag({ status, outcome }) {
  if (status === 0) return tag("check passed", "good");
  return outcome === "red" && tag("check failed", "bad");
}

/** @param {Task} task */
export async function showDiff(task) {
  /** @type {{diff: string, cut: boolean}} */
  let change;
  try {
    change = await get(`tasks/${task.id}/diff`);
  } catch (error) {
    return complain(error);
  }
  // A double click gets here twice.
  if (document.querySelector("dialog[open]")) return;

  const title = `What ${taskName(task)} landed${change.cut ? " (only its start)" : ""}`;
  const isDiff = true;
  openWhole(change.diff, title, isDiff);
}
