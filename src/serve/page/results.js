// The answers to what is chosen: a patch, a box or a photo.

import { $, count, element, heading, label, link, notice, outlined, picture } from "./parts.js";
import { api, chosen, state } from "./state.js";

const HELP = "Click a pixel for its nearest patches. Drag a box for its copies and lookalikes, or drop or paste images to locate them.";
// A box with a shorter side than this has too few keypoints and tiles to be found after an edit.
const MIN_BOX_SIDE = 32;
// The most hits from one photo, when they are to be varied.
const VARIED_PER_IMAGE = 2;
const PANEL_PADDING = 14;
const MIRRORED = ["mirror", "flip", "transpose", "transverse"];

/** What is shown or being fetched. */
let shown = { question: null, work: new AbortController() };

export async function showResults() {
  const about = [state.photo?.id, state.photo?.version, chosen(), state.view.varied];
  const question = JSON.stringify([state.info.version, state.problem, about]);
  if (question === shown.question) return;
  shown.work.abort();
  const choice = JSON.stringify([state.photo?.name, chosen()]);
  const isNewChoice = choice !== shown.choice;
  shown = { question, choice, work: new AbortController() };
  const { signal } = shown.work;
  const ask = (path, parameters) => api(path, parameters, { signal });
  $("results").ariaBusy = "true";
  const nodes = await answer(ask).catch((error) => [notice(error.message, "error")]);
  if (signal.aborted) return;
  $("results").replaceChildren(...nodes);
  $("results").ariaBusy = "false";
  // The newest answer is the one in view, from its top.
  const panel = $("results").parentNode;
  if (isNewChoice) panel.scrollTop += $("results").getBoundingClientRect().top - panel.getBoundingClientRect().top - PANEL_PADDING;
}

async function answer(ask) {
  const { photo, view } = state;
  if (!photo) return [notice(HELP)];
  const choice = chosen();
  if (!choice) return relatedPanel(await ask(`photos/${photo.id}/related`));
  const { isBox, ...area } = choice;
  const per_image = view.varied ? VARIED_PER_IMAGE : 0;
  if (!isBox) {
    const nearest = await ask(`photos/${photo.id}/nearest`, { x: area.x, y: area.y, per_image });
    return nearestPanel(photo, area, nearest);
  }
  const [copies, similar] = await Promise.all([
    ask(`photos/${photo.id}/locate`, area),
    ask(`photos/${photo.id}/similar`, { ...area, per_image }),
  ]);
  return boxPanel(photo, area, copies, similar);
}

function relatedPanel(related) {
  if (!related.places.length) return [notice("No other photo shares content with this one."), notice(HELP)];
  return [...placeCards(related, `Shares content with ${count(related.total, "other place")}`), notice(HELP)];
}

/** The copies and lookalikes of an `area` of `photo`, without that area itself. */
function boxPanel(photo, area, copies, similar) {
  const reach = Math.min(area.width, area.height) / 2;
  const isItself = (hit) => hit.photo.id === photo.id && Math.hypot(hit.box.x - area.x, hit.box.y - area.y) < reach;
  const elsewhere = copies.places.filter((place) => !isItself(place));
  const total = copies.total - copies.places.length + elsewhere.length;
  const isOnlyHere = copies.status === "match" && !total;
  let found = isOnlyHere ? [heading("Nowhere else")] : placesPanel({ ...copies, total, places: elsewhere }, "other place");
  if (!total && Math.min(area.width, area.height) < MIN_BOX_SIDE) {
    found = [notice(`This box is too small to match. Drag one of at least ${MIN_BOX_SIDE} pixels a side.`)];
  }
  const cards = similar.hits.filter((hit) => !isItself(hit)).map(lookalike);
  return [...found, heading("Regions that look like it"), element("div", { className: "hits lookalikes" }, ...cards)];
}

const formatRmse = ({ rmse, estimated }) => `rmse ${rmse.toFixed(1)}${estimated ? " (estimate)" : ""}`;
const boxOf = ({ x, y, width, height }) => ({ box: [x, y, width, height].join(), groups: "" });

/** A card that shows the `box` of a photo through a window. */
function lookalike(hit) {
  const { photo, box } = hit;
  const image = element("img", { src: picture(photo, "picture"), alt: "", loading: "lazy" });
  image.style.width = `${(100 * photo.width) / box.width}%`;
  image.style.translate = `${(-100 * box.x) / photo.width}% ${(-100 * box.y) / photo.height}%`;
  const window = element("div", { className: "window" }, image);
  window.style.aspectRatio = box.width / box.height;
  return link(photo, boxOf(box), window, formatRmse(hit), ...label(photo));
}

/** A patch enlarged, beside its surroundings. Both are the same small picture. */
function patchView(photo, x, y) {
  const image = () => element("img", { src: picture(photo, "around", { x, y }), alt: "" });
  const around = element("div", {}, image(), element("div", { className: "mark" }));
  return element("div", { className: "pair" }, element("div", { className: "patch" }, image()), around);
}

function nearestPanel(photo, { x, y }, { code, hits }) {
  // The code has two hexadecimal digits for each byte, and a byte's lowest bit comes first.
  const bytes = code.match(/../g).map((digits) => parseInt(digits, 16));
  const isSet = (bit) => (bytes[Math.floor(bit / 8)] >> (bit % 8)) & 1;
  const cells = Array.from({ length: state.info.bits }, (_, bit) => element("i", { className: isSet(bit) ? "set" : "" }));
  const card = (hit) => {
    const distance = count(hit.hamming, "bit") + (hit.rmse === null ? "" : `, ${formatRmse(hit)}`);
    if (hit.row !== null) return element("div", {}, `${distance}, row ${hit.row}`, ...label(hit.photo));
    return link(hit.photo, { x: hit.x, y: hit.y }, patchView(hit.photo, hit.x, hit.y), distance, ...label(hit.photo));
  };
  return [
    heading(`The patch at ${x}, ${y} and its ${state.info.bits} bits`),
    element("div", { className: "query" }, patchView(photo, x, y), element("div", { className: "bits", title: code }, ...cells)),
    heading("Nearest patches"),
    element("div", { className: "hits" }, ...hits.map(card)),
  ];
}

export function placesPanel(location, noun = "place") {
  if (location.status === "no-match") return [notice("This region is in none of the indexed photos.")];
  if (location.status !== "match") return [notice("Too little detail to tell one place from another. Try a larger region.")];
  return placeCards(location, `Found in ${count(location.total, noun)}`);
}

function placeCards({ total, places }, title) {
  const card = ({ photo, box, scale, transform, score, angle, corners }) => {
    const size = scale.toFixed(2);
    const turn = Math.round(angle);
    const changes = [`score ${score.toFixed(1)}`];
    if (size !== "1.00") changes.push(`${size}×`);
    if (MIRRORED.includes(transform)) changes.push("mirrored");
    if (turn !== 0) changes.push(`turned ${turn}°`);
    return link(photo, boxOf(box), outlined(photo, corners), changes.join(", "), ...label(photo));
  };
  const cap = places.length < total ? `; the best ${places.length} are shown` : "";
  return [heading(title + cap), element("div", { className: "places" }, ...places.map(card))];
}
