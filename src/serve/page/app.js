// Every action changes the state, and `render` draws the page from it.

import { openFirst, photoAt, showGallery, step } from "./gallery.js";
import { showGroups } from "./groups.js";
import { $, count } from "./parts.js";
import { showResults } from "./results.js";
import { choosing, patchAt, showStage, zoomBy } from "./stage.js";
import { adjust, api, chosen, go, opening, redraw, state } from "./state.js";
import { clearUploads, receive, showUploads, upload } from "./uploads.js";

const POLL_MS = 2000;
// The pixels that the server shows on each side of a patch.
const AROUND = 20;
const ZOOM_STEP = 2;
// How many times further an arrow moves with Shift.
const FAR_STEPS = 10;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** The renders and polls so far. A render stops if a later one begins while it waits. */
let renders = 0;
let polls = 0;
/** The poll in which the open photo was fetched. The next one fetches it again. */
let fetchedIn = -1;

/** The photo of the address. Its id changes when it is indexed again, so its name decides. */
async function findPhoto({ photo: id, name }) {
  if (!id) return null;
  const isOpen = String(state.photo?.id) === id && state.photo.name === name;
  if (isOpen && fetchedIn === polls) return state.photo;
  try {
    const photo = await api(`photos/${Number(id)}`);
    if (!name || photo.name === name) return photo;
  } catch (error) {
    if (error.status !== 404 || !name) throw error;
  }
  const { position } = await api("photos", { name, limit: 0 });
  if (position === null) throw new Error("this photo is not in the index");
  const { photos } = await api("photos", { offset: position, limit: 1 });
  return api(`photos/${photos[0].id}`);
}

function summary({ patches, photos, stride, model }) {
  return [`${patches.toLocaleString("en")} patches`, count(photos, "photo"), `stride ${stride}`, model].join("  ·  ");
}

async function render() {
  const thisRender = ++renders;
  const { info, problem, view } = state;
  $("info").textContent = problem || (info && summary(info));
  $("info").className = problem ? "error" : "";
  showUploads();
  if (!info) return;
  document.body.style.setProperty("--zoom", (info.patch + 2 * AROUND) / info.patch);
  if (document.activeElement !== $("filter")) $("filter").value = view.filter;
  $("groups").ariaPressed = String(Boolean(view.groups));
  showGroups(Boolean(view.groups), info.version);
  if (view.groups) return;

  let photo = null;
  let message = info.photos ? "Choose a photo." : "This index has no photos yet. Add some with `patchdex index`.";
  try {
    photo = await findPhoto(view);
  } catch (error) {
    message = error.message;
  }
  if (thisRender !== renders) return;
  state.photo = photo;
  fetchedIn = polls;
  if (photo && (view.photo !== String(photo.id) || !view.name)) {
    // Correcting the address renders again.
    adjust({ photo: photo.id, name: photo.name });
    return;
  }
  showStage(message);
  showResults();

  // If the address names no photo, the gallery's first is opened.
  let first = null;
  try {
    await showGallery();
    if (!view.photo) first = await photoAt(0);
  } catch {
    // The next poll reports a server that does not answer.
  }
  if (first && thisRender === renders) adjust(opening(first, { zoom: view.zoom }));
}

async function poll() {
  try {
    state.info = await api("info");
    state.problem = "";
  } catch (error) {
    state.problem = error.message;
  }
  polls += 1;
  redraw();
  setTimeout(poll, POLL_MS);
}

function move([across, down], isFar) {
  const area = chosen() ?? patchAt(state.photo.width >> 1, state.photo.height >> 1);
  const by = (state.view.snap ? state.info.stride : 1) * (isFar ? FAR_STEPS : 1);
  adjust(choosing({ ...area, x: area.x + by * across, y: area.y + by * down }));
}

function toggleSnap() {
  const snap = state.view.snap ? "" : 1;
  const area = chosen();
  const snapped = snap && area ? choosing(area, snap) : {};
  adjust({ snap, ...snapped });
}

function clear() {
  if (state.uploads.length) {
    clearUploads();
    redraw();
  } else {
    go({ x: "", y: "", box: "" });
  }
}

const KEYS = {
  "/": () => $("filter").focus(),
  j: () => step(1),
  k: () => step(-1),
  g: toggleSnap,
  "+": () => zoomBy(ZOOM_STEP),
  "=": () => zoomBy(ZOOM_STEP),
  "-": () => zoomBy(1 / ZOOM_STEP),
  Escape: clear,
};

function press(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || !state.info || state.view.groups) return;
  if (event.target === $("filter")) {
    if (["Escape", "Enter"].includes(event.key)) $("filter").blur();
    if (event.key === "Enter") openFirst();
    return;
  }
  const arrow = state.photo && event.target !== $("wipe") && ARROWS[event.key];
  const action = arrow ? () => move(arrow, event.shiftKey) : KEYS[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

$("filter").oninput = () => adjust({ filter: $("filter").value });
$("wipe").oninput = () => adjust({ wipe: $("wipe").value });
// Arrows move the slider only for those who reached it by the keyboard.
$("wipe").onpointerup = () => setTimeout(() => $("stage").focus({ preventScroll: true }));
$("snap").onchange = toggleSnap;
$("varied").onchange = () => adjust({ varied: $("varied").checked ? 1 : "" });
$("larger").onclick = () => zoomBy(ZOOM_STEP);
$("smaller").onclick = () => zoomBy(1 / ZOOM_STEP);
$("groups").onclick = () => go({ groups: state.view.groups ? "" : 1 });
$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  upload([...$("file").files]);
  $("file").value = "";
};
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", name === "dragover");
    if (name === "drop") receive(event.dataTransfer);
  });
}
addEventListener("paste", (event) => receive(event.clipboardData));
addEventListener("keydown", press);
addEventListener("hashchange", render);
addEventListener("statechange", render);
poll();
