// The dialog in which one pair is compared and decided.

import { alignPair } from "./alignment.js";
import { createButton, createElement } from "./elements.js";

/** @import { Decision, Pair, Photo } from "./types.js" */

/** @typedef {{decide: (decision: Decision) => void, undo: () => void, move: (step: number) => void, close: () => void,
 *   toggle: (name: "blink" | "plain") => void}} ComparisonActions */

/**
 * @param {HTMLCanvasElement} canvas
 * @param {ImageData} image
 */
function drawImageData(canvas, image) {
  Object.assign(canvas, { width: image.width, height: image.height }).getContext("2d")?.putImageData(image, 0, 0);
}

export class ComparisonDialog {
  title = createElement("h2", { tabIndex: -1, autofocus: true });
  details = createElement("p", { role: "status" });
  captions = [0, 1].map(() => createElement("figcaption"));
  canvases = [0, 1].map(() => createElement("canvas"));
  highlights = [0, 1].map(() => createElement("canvas", { className: "highlight" }));
  stage = createElement("div", { className: "stage" });
  /** @type {Pair | null} */
  pair = null;

  /** @param {ComparisonActions} actions */
  constructor({ decide, undo, move, close, toggle }) {
    /** The key, class, text and action of each button. @type {[string, string, string, () => void][]} */
    const commands = [
      ["s", "same", "Same", () => decide("same")],
      ["d", "different", "Different", () => decide("different")],
      ["u", "undo", "Undo", undo],
      ["ArrowLeft", "previous", "Previous", () => move(-1)],
      ["ArrowRight", "next", "Next", () => move(1)],
      ["b", "blink", "Blink", () => toggle("blink")],
      ["h", "changes", "Highlight", () => toggle("plain")],
      ["Escape", "close", "Close", close],
    ];
    /** @type {Record<string, string>} */
    const symbols = { ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };
    this.buttons = Object.fromEntries(commands.map(([key, name, text, action]) => [name, createButton(name, text, action, symbols[key] ?? key)]));
    for (const side of [0, 1]) {
      const picture = createElement("div", { className: "picture" }, this.canvases[side], this.highlights[side]);
      this.stage.append(createElement("figure", {}, picture, this.captions[side]));
    }
    const toolbar = createElement("div", { className: "toolbar" }, ...Object.values(this.buttons));
    this.element = createElement("dialog", { ariaLabel: "Compare a pair" }, this.title, this.details, this.stage, toolbar);
    this.element.oncancel = close;
    this.element.onkeydown = (event) => {
      const command = commands.find(([key]) => key.toLowerCase() === event.key.toLowerCase());
      if (!command || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      event.stopPropagation();
      // A key that is held must not decide pairs that nobody has seen.
      if (!event.repeat || event.key.startsWith("Arrow")) command[3]();
    };
  }

  /**
   * @param {Pair} pair
   * @param {Photo[]} photos Its two.
   * @param {{position: string, fates: string[], isBlinking: boolean, isPlain: boolean}} view
   */
  async showPair(pair, photos, { position, fates, isBlinking, isPlain }) {
    this.title.textContent = `${position}: ${pair.kind}${pair.conflict ? ", label conflict" : ""}${pair.decision ? `, marked ${pair.decision}` : ""}`;
    const change = pair.changed ? `${pair.changed}% of it differs` : "nothing in it differs";
    this.details.textContent = `Score ${pair.score}; ${pair.geometry}. The region covers ${pair.coverage}% of the larger view, and ${change}.`;
    photos.forEach(({ name }, side) => this.captions[side].replaceChildren(createElement("bdi", {}, name), createElement("small", {}, fates[side])));
    const states = { same: pair.decision === "same", different: pair.decision === "different", blink: isBlinking, changes: !isPlain };
    Object.entries(states).forEach(([name, isPressed]) => (this.buttons[name].ariaPressed = String(isPressed)));
    this.stage.classList.toggle("blinking", isBlinking);
    this.stage.classList.toggle("plain", isPlain);
    if (!this.element.open) this.element.showModal();
    if (this.pair === pair) return;
    this.pair = pair;
    this.stage.ariaBusy = "true";
    const blank = new ImageData(1, 1);
    const { images, highlight } = await alignPair(pair, photos).catch(() => ({ images: [blank, blank], highlight: blank }));
    if (this.pair !== pair) return;
    images.forEach((image, side) => drawImageData(this.canvases[side], image));
    this.highlights.forEach((canvas) => drawImageData(canvas, highlight));
    this.stage.classList.toggle("missing", images[0] === blank);
    this.stage.ariaBusy = "false";
  }
}
