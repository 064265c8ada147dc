// The list of photos. Only the rows in view exist, so its length does not matter.

import { $, count, element, label, link, thumbnail } from "./parts.js";
import { api, go, opening, state } from "./state.js";

// The room of one tile in pixels, and the photos in one request.
const WIDTH = 114;
const HEIGHT = 118;
const PAGE = 200;
// The rows that are drawn above and below those in view.
const SPARE_ROWS = 2;

/** What is known of the photos that pass the filter, and the position of the open one among them. */
let list = { key: null, pages: new Map(), tiles: new Map(), total: 0, name: null, position: null };

const columns = () => Math.max(1, Math.floor($("gallery").clientWidth / WIDTH));

export async function photoAt(position) {
  const { pages, filter } = list;
  const number = Math.floor(position / PAGE);
  if (!pages.has(number)) pages.set(number, api("photos", { filter, offset: number * PAGE, limit: PAGE }));
  return (await pages.get(number)).photos[position % PAGE];
}

function tile(photo) {
  return link(photo, {}, element("img", { src: thumbnail(photo), alt: "" }), ...label(photo));
}

/** Draws the tiles in view, unless the list has changed or scrolled while their photos were fetched. */
async function draw() {
  const own = list;
  const { scrollTop, clientHeight } = $("gallery");
  const first = Math.max(0, Math.floor(scrollTop / HEIGHT) - SPARE_ROWS) * columns();
  const end = Math.min(own.total, Math.ceil((scrollTop + clientHeight) / HEIGHT + SPARE_ROWS) * columns());
  const positions = Array.from({ length: Math.max(0, end - first) }, (_, offset) => first + offset);
  const photos = await Promise.all(positions.map(photoAt)).catch(() => []);
  if (own !== list || scrollTop !== $("gallery").scrollTop) return;
  const kept = new Map();
  for (const [offset, position] of positions.entries()) {
    if (photos[offset]) kept.set(position, own.tiles.get(position) ?? tile(photos[offset]));
  }
  const keptNodes = new Set(kept.values());
  for (const node of [...$("tiles").children]) {
    if (keptNodes.has(node)) continue;
    // Clearing a source cancels its download, so fast scrolling leaves no queue behind.
    node.firstChild.removeAttribute("src");
    node.remove();
  }
  for (const [position, node] of kept) {
    node.classList.toggle("current", position === own.position);
    // The list is one stop for Tab, and j and k move in it.
    node.tabIndex = position === (own.position ?? 0) ? 0 : -1;
    node.style.left = `${(position % columns()) * WIDTH}px`;
    node.style.top = `${Math.floor(position / columns()) * HEIGHT}px`;
    if (!node.isConnected) $("tiles").append(node);
  }
  own.tiles = kept;
}

function layOut() {
  $("tiles").style.height = `${Math.ceil(list.total / columns()) * HEIGHT}px`;
}

/** Shows the photos that pass the filter, and follows the open one. */
export async function showGallery() {
  const { filter } = state.view;
  const name = state.photo?.name ?? "";
  const key = JSON.stringify([filter, state.info.version, state.problem, state.photo?.file === "changed"]);
  if (key === list.key && name === list.name) return;
  if (filter !== list.filter) $("gallery").scrollTop = 0;
  // If only the open photo has changed, the pages and tiles are still good.
  list = key === list.key ? { ...list, name } : { key, filter, name, pages: new Map(), tiles: new Map() };
  const own = list;
  Object.assign(own, await api("photos", { filter, name, limit: 0 }));
  if (own !== list) return;
  $("count").textContent = own.total ? count(own.total, "photo") : "No photo matches.";
  layOut();
  if (own.position !== null) {
    // Scroll no further than brings its row into view.
    const top = Math.floor(own.position / columns()) * HEIGHT;
    $("gallery").scrollTop = Math.min(top, Math.max($("gallery").scrollTop, top + HEIGHT - $("gallery").clientHeight));
  }
  await draw();
}

/** Goes to the first photo that passes the filter. */
export async function openFirst() {
  const { photos } = await api("photos", { filter: state.view.filter, limit: 1 });
  if (photos.length) go(opening(photos[0]));
}

/** Goes to the photo `steps` after the open one. */
export async function step(steps) {
  const { filter, name } = state.view;
  const { total, position } = await api("photos", { filter, name, limit: 0 });
  if (!total) return;
  const next = position === null ? 0 : Math.max(0, Math.min(total - 1, position + steps));
  const photo = await photoAt(next);
  if (photo) go(opening(photo));
}

$("gallery").addEventListener("scroll", draw);
addEventListener("resize", () => {
  layOut();
  draw();
});
