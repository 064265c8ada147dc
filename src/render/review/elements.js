// Building elements. Names only ever become text nodes.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} [properties]
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function createElement(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/**
 * A button that shows its `shortcut` key, if it has one.
 * @param {string} className
 * @param {string} text
 * @param {() => void} onclick
 */
export function createButton(className, text, onclick, shortcut = "") {
  const button = createElement("button", { className, type: "button", onclick }, text);
  if (shortcut) button.append(createElement("kbd", {}, shortcut));
  return button;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * The `polygons` over a photo, in its pixels.
 * @param {import("./types.js").Photo} photo
 * @param {import("./types.js").Point[][]} polygons
 */
export function createOutlines({ width, height }, polygons) {
  const namespace = "http://www.w3.org/2000/svg";
  const drawing = document.createElementNS(namespace, "svg");
  drawing.setAttribute("viewBox", `0 0 ${width} ${height}`);
  for (const corners of polygons) {
    drawing.appendChild(document.createElementNS(namespace, "polygon")).setAttribute("points", corners.join(" "));
  }
  return drawing;
}

/**
 * @param {string} name
 * @param {string} text
 */
export function downloadText(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  createElement("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
