// The parameters in the address's fragment, which hold the state of a view.

// Safari allows 100 calls of `replaceState` in 30 seconds.
const WRITE_INTERVAL_MS = 350;

/** The fragment that has not been written yet. @type {string | null} */
let pendingFragment = null;
let isThrottled = false;

/** @returns {Record<string, string>} */
export function readAddress() {
  return Object.fromEntries(new URLSearchParams((pendingFragment ?? location.hash).slice(1)));
}

export function flushAddress() {
  if (pendingFragment !== null) history.replaceState(null, "", pendingFragment);
  pendingFragment = null;
}

function flushAndWait() {
  isThrottled = pendingFragment !== null;
  flushAddress();
  if (isThrottled) setTimeout(flushAndWait, WRITE_INTERVAL_MS);
}

/**
 * Replaces the fragment. `readAddress` sees it at once, and the history within `WRITE_INTERVAL_MS`.
 * @param {string} fragment
 */
export function replaceAddress(fragment) {
  pendingFragment = fragment;
  if (!isThrottled) flushAndWait();
}

addEventListener("beforeunload", flushAddress);
addEventListener("popstate", () => {
  pendingFragment = null;
});
