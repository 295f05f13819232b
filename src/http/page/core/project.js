// Which project this tab belongs to, and what the browser keeps for that project.
//
// A browser's storage follows the port, and several projects may use one port in turn. So each
// project has keys of its own, the token included. A tab that stays open while another project takes
// the port is refused by that server, and neither shows its drafts there nor sends to it.

/** A token starts with this many characters that stand for its project. */
const PROJECT_ID_LENGTH = 8;

/** A new tab whose address has no token belongs to the project that was opened last. */
let project = sessionStorage.getItem("project") ?? localStorage.getItem("project") ?? "";
sessionStorage.setItem("project", project);

/** @param {string} name */
const keyOf = (name) => `${project} ${name}`;

/** @param {string} name */
export const readStored = (name) => localStorage.getItem(keyOf(name));

/**
 * @param {string} name
 * @param {string} value
 */
export const store = (name, value) => localStorage.setItem(keyOf(name), value);

/** @param {string} name */
export const removeStored = (name) => localStorage.removeItem(keyOf(name));

/**
 * Whether another tab has changed what is stored under this name.
 * @param {StorageEvent} event
 * @param {string} name
 */
export const isChangeOf = (event, name) => event.key === keyOf(name);

/** Unlike a cookie, the token is not sent to other servers on this machine. */
export const token = () => readStored("token") ?? "";

/**
 * Keeps a token, and makes this a tab of its project.
 * @param {string} given
 */
export function keepToken(given) {
  const token = given.replace(/\W/g, "");
  project = token.slice(0, PROJECT_ID_LENGTH);
  sessionStorage.setItem("project", project);
  localStorage.setItem("project", project);
  store("token", token);
}
