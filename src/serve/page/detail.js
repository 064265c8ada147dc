// The true pixels of the visible part of a photo that is larger than its preview.

import { picture } from "./parts.js";

// The longest side of a preview. `api/images.rs` has the same number.
const PREVIEW_SIDE = 4096;
// Parts begin and end at multiples of this, so that a small scroll needs no other.
const PART_STEP = 256;

const [stage, frame] = ["stage", "frame"].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)));
const detail = /** @type {HTMLImageElement} */ (document.getElementById("detail"));
let requestedSource = "";

/** @param {{id: number, version: string, width: number, height: number}} photo */
export async function showDetail(photo) {
  const [visible, whole] = [stage, frame].map((node) => node.getBoundingClientRect());
  const isEnlarged = devicePixelRatio * Math.max(whole.width, whole.height) > PREVIEW_SIDE;
  if (!isEnlarged || Math.max(photo.width, photo.height) <= PREVIEW_SIDE) {
    requestedSource = "";
    detail.hidden = true;
    return;
  }
  const scale = photo.width / whole.width;
  /** @type {(offset: number, length: number, limit: number) => number[]} */
  const findSpan = (offset, length, limit) => {
    const start = Math.max(0, Math.floor((offset * scale) / PART_STEP) * PART_STEP);
    return [start, Math.min(limit, Math.ceil(((offset + length) * scale) / PART_STEP) * PART_STEP) - start];
  };
  const [x, width] = findSpan(visible.left - whole.left, visible.width, photo.width);
  const [y, height] = findSpan(visible.top - whole.top, visible.height, photo.height);
  const source = picture(photo, "crop", { x, y, width, height });
  if (source === requestedSource) return;
  requestedSource = source;
  detail.hidden ||= detail.dataset.version !== photo.version;
  // The preview stays in view if the part cannot be loaded.
  const isLoaded = await Object.assign(new Image(), { src: source }).decode().then(() => true, () => false);
  if (!isLoaded || source !== requestedSource) return;
  const [left, top] = [`${(100 * x) / photo.width}%`, `${(100 * y) / photo.height}%`];
  Object.assign(detail.style, { left, top, width: `${(100 * width) / photo.width}%`, height: `${(100 * height) / photo.height}%` });
  Object.assign(detail, { src: source, hidden: false }).dataset.version = photo.version;
}
