// The page's one state. The view lives in the address, so that a link shows the same and Back works.
// Beside it is only what an address cannot hold: what the server last said, and the uploads.

import { flushAddress, readAddress, replaceAddress } from "../../render/review/address.js";

/** The view's fields. All are text, and a switch is off when it is empty. */
const DEFAULTS = {
  // The open photo.
  photo: "",
  name: "",
  // The chosen patch, or the chosen box as "x,y,width,height".
  x: "",
  y: "",
  box: "",
  // What the names in the gallery must contain.
  filter: "",
  // The percentage of the photo that its reconstruction covers.
  wipe: "0",
  zoom: "1",
  // The pixel in the middle of a zoomed view, as "x,y".
  center: "",
  // Whether what is chosen lies on the index's grid.
  snap: "",
  // Whether the hits from one photo are limited.
  varied: "1",
  // Whether the groups are shown. Their view has further fields.
  groups: "",
};
const NOTHING_CHOSEN = { x: "", y: "", box: "" };

export const state = {
  /** The index, or `null` until the server has answered; and why it last did not. */
  info: null,
  problem: "",
  /** The open photo, as the server describes it. */
  photo: null,
  uploads: [],
  get view() {
    return { ...DEFAULTS, ...readAddress() };
  },
};

/** Asks for the page to be drawn. */
export const redraw = () => dispatchEvent(new Event("statechange"));

/** The address of this view with some `changes`. */
export function address(changes) {
  const view = Object.entries({ ...state.view, ...changes });
  return `#${new URLSearchParams(view.filter(([name, value]) => String(value) !== DEFAULTS[name]))}`;
}

/** The changes that open `photo`, perhaps with a patch or a box `chosen`. */
export function opening(photo, chosen = {}) {
  const zoom = photo.name === state.photo?.name ? state.view.zoom : 1;
  return { ...NOTHING_CHOSEN, photo: photo.id, name: photo.name, zoom, center: "", ...chosen };
}

/** Changes the view, as a step that Back undoes. */
export function go(changes) {
  flushAddress();
  location.hash = address(changes);
}

/** Changes the view in place. */
export function adjust(changes) {
  replaceAddress(address(changes));
  redraw();
}

/** The chosen patch or box, if there is one. */
export function chosen() {
  const { x, y, box } = state.view;
  if (!state.photo || !(box || (x && y))) return null;
  const numbers = box ? box.split(",") : [x, y, state.info.patch, state.info.patch];
  const [left, top, width, height] = numbers.map(Number);
  return { x: left, y: top, width, height, isBox: Boolean(box) };
}

/** The server's JSON at `path`. A refusal throws an error that has its `status`. */
export async function api(path, parameters = {}, options = {}) {
  const response = await fetch(`/api/${path}?${new URLSearchParams(parameters)}`, options).catch(() => {
    throw new Error("The server does not answer. Is patchdex still running?");
  });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}
