// Small parts of the page. Names only ever become text nodes.

import { address, go, opening } from "./state.js";

// The longest side of a photo, in pixels: as a thumbnail, and with an outline.
const THUMBNAIL_SIDE = 216;
const OUTLINED_SIDE = 400;
const SVG = "http://www.w3.org/2000/svg";

export const $ = (id) => document.getElementById(id);
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const notice = (text, kind = "") => element("p", { className: `notice ${kind}` }, text);
export const heading = (text) => element("h3", {}, text);

/** The address of one of a photo's pictures. */
export function picture(photo, kind, parameters = {}) {
  return `/api/photos/${photo.id}/${kind}?${new URLSearchParams({ ...parameters, version: photo.version })}`;
}

export const thumbnail = (photo) => picture(photo, "picture", { size: THUMBNAIL_SIDE });

/** A photo's name, and its folder on a line of its own. */
export function label(photo) {
  const [name, ...folders] = photo.name.split(/[/\\]/).reverse();
  const line = (text, kind) => element("small", { className: `name ${kind}`, title: photo.name }, element("bdi", {}, text));
  const lines = [line(name, ""), line(folders.reverse().join("/"), "folder")];
  return photo.file === "changed" ? [...lines, line("file changed", "error")] : lines;
}

/** A link to `photo`. It keeps the rest of the view as that is when it is followed. */
export function link(photo, chosen, ...children) {
  const changes = () => opening(photo, chosen);
  const node = element("a", { href: address(changes()) }, ...children);
  const refresh = () => {
    node.href = address(changes());
  };
  node.onpointerdown = refresh;
  node.onfocus = refresh;
  node.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes());
  };
  return node;
}

/** A photo with a line through `corners`. */
export function outlined(photo, corners) {
  const drawing = document.createElementNS(SVG, "svg");
  const polygon = document.createElementNS(SVG, "polygon");
  drawing.setAttribute("viewBox", `0 0 ${photo.width} ${photo.height}`);
  polygon.setAttribute("points", corners.join(" "));
  drawing.append(polygon);
  const image = element("img", { src: picture(photo, "picture", { size: OUTLINED_SIDE }), alt: "", loading: "lazy" });
  image.style.aspectRatio = photo.width / photo.height;
  return element("div", { className: "place" }, image, drawing);
}
