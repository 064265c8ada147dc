// The open photo: its picture, its reconstruction, and what is chosen in it.

import { showDetail } from "./detail.js";
import { $, picture } from "./parts.js";
import { adjust, chosen, go, redraw, state } from "./state.js";

const MOST_ZOOM = 32;
// A pointer that moves less than this many pixels of the screen has clicked.
const CLICK_PIXELS = 6;

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const zoom = () => clamp(Number(state.view.zoom) || 1, 1, MOST_ZOOM);

/** What the stage was last scrolled for. */
let shownView = { choice: null, zoom: 0, center: "" };
/** Where a drag began. */
let drag = null;
/** The reconstruction that was last asked for: its `source`, the `work` of loading it, and then `isReady` or a `problem`. */
let rebuilt = { source: "" };

function remarks({ width, height, file, original }) {
  const parts = [`${width}×${height}`];
  if (file !== "current") parts.push(`file ${file}`);
  if (!original) parts.push("shown from codes");
  return parts.join("  ·  ");
}

/** Shows the open photo, or else the `message`. */
export function showStage(message) {
  const { photo, view } = state;
  $("frame").hidden = !photo;
  $("notice").hidden = Boolean(photo);
  $("notice").textContent = message;
  // In a narrow window, the list and the results lie below the photo.
  if (photo && $("name").title !== photo.name) scrollTo(0, 0);
  $("name").title = photo?.name ?? "";
  $("name").textContent = photo?.name ?? "";
  $("remarks").textContent = photo ? remarks(photo) : "";
  $("wipe").value = view.wipe;
  $("snap").checked = Boolean(view.snap);
  $("varied").checked = Boolean(view.varied);
  $("zoom").value = `${zoom()}×`;
  if (!photo) return;
  const source = picture(photo, "picture");
  // The picture is taken away while the server has a problem, so that it loads afresh afterwards.
  if ($("photo").getAttribute("src") !== source || state.problem) $("photo").removeAttribute("src");
  if (!$("photo").getAttribute("src") && !state.problem) $("photo").src = source;
  $("frame").style.setProperty("--shape", photo.width / photo.height);
  showMark(chosen());
  showZoom();
  showRebuilt(photo, Number(view.wipe));
}

/** Shows the address's center. Without one, or after a choice that is out of view, it centers what is chosen. */
function showZoom() {
  const stage = $("stage");
  const { photo, view } = state;
  const area = chosen();
  const choice = JSON.stringify([photo.name, area]);
  const isZoomChanged = shownView.zoom !== zoom();
  const hasMoved = shownView.choice !== null && (choice !== shownView.choice || isZoomChanged);
  if (choice !== shownView.choice || isZoomChanged || view.center !== shownView.center) {
    $("frame").style.setProperty("--scale", zoom());
    $("frame").classList.toggle("zoomed", zoom() > 1);
    const middle = area ? [area.x + area.width / 2, area.y + area.height / 2] : [photo.width / 2, photo.height / 2];
    const isRestored = view.center !== shownView.center;
    centerOn(view.center ? view.center.split(",").map(Number) : middle);
    const [mark, visible] = [$("mark"), stage].map((node) => node.getBoundingClientRect());
    const isOutside = mark.left < visible.left || mark.top < visible.top || mark.right > visible.right || mark.bottom > visible.bottom;
    if (area && hasMoved && !isRestored && (isOutside || isZoomChanged)) centerOn(middle);
    shownView = { choice, zoom: zoom(), center: view.center };
  }
  showDetail(photo);
}

function centerOn([x, y]) {
  const stage = $("stage");
  const [frame, visible] = [$("frame"), stage].map((node) => node.getBoundingClientRect());
  const scale = frame.width / state.photo.width;
  stage.scrollBy(frame.left + x * scale - visible.left - stage.clientWidth / 2, frame.top + y * scale - visible.top - stage.clientHeight / 2);
}

/** Puts the middle of what is seen in the address. */
function recordCenter() {
  if (!state.photo || state.view.groups || state.view.name !== state.photo.name) return;
  const stage = $("stage");
  const { left, top } = stage.getBoundingClientRect();
  const { x, y } = pixelUnder({ clientX: left + stage.clientWidth / 2, clientY: top + stage.clientHeight / 2 });
  shownView.center = zoom() > 1 ? `${x},${y}` : "";
  if (shownView.center !== state.view.center) adjust({ center: shownView.center });
}

function showRebuilt(photo, share) {
  const source = share ? picture(photo, "decoded") : "";
  if (source && source !== rebuilt.source) load(source);
  if (!source && !rebuilt.isReady) {
    rebuilt.work?.abort();
    rebuilt = { source };
  }
  const isShown = share && rebuilt.isReady;
  $("decoded").hidden = !isShown;
  $("divider").hidden = !isShown;
  $("decoded").style.clipPath = `inset(0 0 0 ${100 - share}%)`;
  $("divider").style.left = `${100 - share}%`;
  $("rebuilding").textContent = share && !rebuilt.isReady ? (rebuilt.problem ?? "Rebuilding…") : "";
  $("rebuilding").className = rebuilt.problem ? "error" : "";
}

async function load(source) {
  rebuilt.work?.abort();
  const request = { source, work: new AbortController() };
  rebuilt = request;
  try {
    const response = await fetch(source, { signal: request.work.signal });
    if (!response.ok) throw new Error((await response.json()).error);
    const content = await response.blob();
    URL.revokeObjectURL($("decoded").src);
    $("decoded").src = URL.createObjectURL(content);
    await $("decoded").decode();
    request.isReady = true;
  } catch (error) {
    request.problem = `It could not be rebuilt: ${error.message}`;
  }
  redraw();
}

function showMark(area) {
  $("mark").hidden = !area;
  if (!area) return;
  const across = (value) => `${(100 * value) / state.photo.width}%`;
  const down = (value) => `${(100 * value) / state.photo.height}%`;
  Object.assign($("mark").style, { left: across(area.x), top: down(area.y), width: across(area.width), height: down(area.height) });
}

/** The changes that choose `area`, kept inside the photo and, if it is to `snap`, on the grid. */
export function choosing({ x, y, width, height, isBox }, snap = state.view.snap) {
  const grid = snap ? state.info.stride : 1;
  const left = clamp(Math.round(x / grid) * grid, 0, state.photo.width - width);
  const top = clamp(Math.round(y / grid) * grid, 0, state.photo.height - height);
  if (isBox) return { x: "", y: "", box: [left, top, width, height].join(), groups: "" };
  return { x: left, y: top, box: "", groups: "" };
}

export const patchAt = (x, y) => ({ x, y, width: state.info.patch, height: state.info.patch });

export function zoomBy(factor) {
  adjust({ zoom: clamp(zoom() * factor, 1, MOST_ZOOM) });
}

/** The photo's pixel under the pointer, with the `event`. */
function pixelUnder(event) {
  const { left, top, width } = $("frame").getBoundingClientRect();
  const at = (offset, length) => clamp(Math.floor((offset * state.photo.width) / width), 0, length);
  return { x: at(event.clientX - left, state.photo.width), y: at(event.clientY - top, state.photo.height), event };
}

/** The box that has been dragged; nothing while it is still a click. */
function dragged(event) {
  const { x, y } = pixelUnder(event);
  const box = { x: Math.min(x, drag.x), y: Math.min(y, drag.y), width: Math.abs(x - drag.x), height: Math.abs(y - drag.y), isBox: true };
  const hasMoved = Math.hypot(event.clientX - drag.event.clientX, event.clientY - drag.event.clientY) > CLICK_PIXELS;
  const [width, height] = [box.width, box.height].map((side) => Math.max(side, state.info.patch));
  return hasMoved ? { ...box, width, height } : null;
}

$("stage").onscroll = recordCenter;
$("frame").onpointerdown = (event) => {
  drag = event.button === 0 ? pixelUnder(event) : null;
  $("frame").setPointerCapture(event.pointerId);
  $("stage").focus({ preventScroll: true });
};
$("frame").onpointermove = (event) => {
  const box = drag && dragged(event);
  if (box) showMark(box);
};
$("frame").onpointerup = (event) => {
  if (!drag) return;
  const half = state.info.patch >> 1;
  go(choosing(dragged(event) ?? patchAt(drag.x - half, drag.y - half)));
  drag = null;
};
