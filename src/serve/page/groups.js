// *Groups*: the review view of the index's photos.

import { createElement, formatCount } from "../../render/review/elements.js";
import { ReviewView } from "../../render/review/review.js";
import { picture } from "./parts.js";
import { address, api, opening, state } from "./state.js";

const POLL_INTERVAL_MS = 500;
// The longest side of a photo in a group and in a comparison, in pixels.
const SMALL_SIDE = 400;
const LARGE_SIDE = 1600;

const root = /** @type {HTMLElement} */ (document.getElementById("review"));
/** The view of one version of the index, once it is loaded. @type {{key: string, view?: ReviewView}} */
let current = { key: "" };

/** @param {string} text */
function showNotice(text, className = "notice") {
  root.replaceChildren(createElement("p", { className }, text));
}

/** @param {typeof current} request */
async function loadView(request) {
  let answer = await api("review");
  while (answer.status === "working" && request === current) {
    showNotice(`Comparing the photos… ${formatCount(answer.steps, "step")} so far.`);
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    answer = await api("review");
  }
  if (request !== current) return;
  if (!answer.review.pairs.length) return showNotice("No two photos share content.");
  for (const [index, photo] of answer.photos.entries()) {
    Object.assign(answer.review.photos[index], {
      source: picture(photo, "picture", { size: SMALL_SIDE }),
      largeSource: picture(photo, "picture", { size: LARGE_SIDE }),
      remark: photo.file === "current" ? null : `file ${photo.file}`,
    });
    // Most photos are never drawn, and an address takes long to build.
    Object.defineProperty(answer.review.photos[index], "link", { get: () => address(opening(photo, { groups: "" })) });
  }
  request.view = new ReviewView(root, answer.review);
}

/**
 * Shows the view in place of the photo, or hides it.
 * @param {boolean} isShown
 * @param {string} version That of the index.
 */
export function showGroups(isShown, version) {
  document.body.classList.toggle("reviewing", isShown);
  root.hidden = !isShown;
  if (!isShown) return current.view?.closeDialog();
  const key = JSON.stringify([version, state.problem]);
  if (key === current.key) return current.view?.drawView();
  const request = (current = { key });
  loadView(request).catch((error) => request === current && showNotice(error.message, "notice error"));
}
