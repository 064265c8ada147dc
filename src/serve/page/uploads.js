// Images that were dropped, pasted or chosen. Their answers stay until Esc.

import { $, element, heading, notice } from "./parts.js";
import { placesPanel } from "./results.js";
import { adjust, api, redraw, state } from "./state.js";

const MOST_FILES = 50;

/** The uploads as they were last drawn, in JSON. */
let shown = "";
/** The drops and pastes so far. Reading a directory takes time, and a later one must win. */
let receivedCount = 0;

/** The files of a dropped file or folder. */
async function filesOf(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const reader = entry.createReader();
  const files = [];
  while (files.length <= MOST_FILES) {
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) break;
    for (const inner of entries) {
      if (!inner.name.startsWith(".")) files.push(...(await filesOf(inner)));
    }
  }
  return files;
}

/** Uploads what was dropped or pasted. */
export async function receive({ items, files }) {
  const number = ++receivedCount;
  const loose = [...files];
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (entries.some((entry) => entry.isDirectory)) {
    const found = await Promise.all(entries.map(filesOf)).catch(() => []);
    if (number === receivedCount) await upload(found.flat());
  } else if (loose.length) {
    await upload(loose);
  }
}

/** Locates `files` one after another, until they are cleared or others take their place. */
export async function upload(files) {
  clearUploads();
  const uploads = files.slice(0, MOST_FILES).map((file) => ({ file, name: file.name, source: URL.createObjectURL(file) }));
  if (files.length > MOST_FILES) {
    const problem = `Only the first ${MOST_FILES} are located. \`patchdex locate\` takes any number.`;
    uploads.unshift({ name: "Too many files", problem });
  }
  if (!files.length) uploads.push({ name: "Your folder", problem: "It has no files that can be read." });
  state.uploads = uploads;
  if (state.view.groups) adjust({ groups: "" });
  redraw();
  $("uploads").scrollIntoView();
  for (const item of uploads) {
    redraw();
    if (state.uploads !== uploads) return;
    if (!item.file) continue;
    try {
      item.answer = await api("locate", {}, { method: "POST", body: item.file });
    } catch (error) {
      item.problem = error.message;
    }
  }
  redraw();
}

export function clearUploads() {
  for (const { source } of state.uploads) URL.revokeObjectURL(source);
  state.uploads = [];
}

export function showUploads() {
  const now = JSON.stringify(state.uploads);
  if (now === shown) return;
  shown = now;
  const panel = ({ name, source, answer, problem }) => {
    if (problem) return [heading(name), notice(problem, "error")];
    const image = element("img", { className: "upload", src: source, alt: "" });
    const outcome = answer ? placesPanel(answer) : [notice("Searching…")];
    return [heading(name), image, ...outcome];
  };
  $("uploads").replaceChildren(...state.uploads.flatMap(panel));
}
