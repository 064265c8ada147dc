// The review view: groups by kind, the list to remove, and the queue of pairs to decide. It is drawn from the
// decisions and from the address.

import { readAddress, replaceAddress } from "./address.js";
import { ComparisonDialog } from "./comparison.js";
import { DecisionStore } from "./decisions.js";
import { createButton, createElement, createOutlines, downloadText, formatCount } from "./elements.js";

/** @import { Decision, Pair, ReviewData } from "./types.js" */

/** Indices of photos and of pairs, and the closest kind of those. @typedef {{photos: number[], pairs: number[], kind: number}} Group */

const KINDS = ["identical", "copy", "variant", "part", "backdrop"];
const GROUPS_PER_PAGE = 30;
// A group shows this many photos and pairs at first, and the list this many paths. Each click shows five times as many.
const INITIAL_ITEM_COUNT = 24;
const INITIAL_PATH_COUNT = 200;
const EXPANSION_FACTOR = 5;
const LEGEND = `Identical photos have the same pixels. A copy is the same exposure, perhaps resized, turned or recoloured. A variant shows
mostly the same, but some content differs. A part is a smaller piece that both have. Photos with one backdrop have different subjects. The score is
the amount of fine texture that agrees: above 3 a match is clear, and 16 is the most. A label conflict is a copy that has another class.
A pair that is marked different is no leak, and removes nothing. A variant that is marked same may be removed as a copy is.`;

/**
 * Negative if pair `a` is less certain than `b`: by score, and then by kind and coverage.
 * @param {Pair} a
 * @param {Pair} b
 */
function compareCertainty(a, b) {
  return a.score - b.score || KINDS.indexOf(b.kind) - KINDS.indexOf(a.kind) || a.coverage - b.coverage;
}

/**
 * @param {string} name
 * @param {string} label
 * @param {string[][]} options Each a value and its text.
 */
function createMenu(name, label, options) {
  const items = options.map(([value, text]) => createElement("option", { value }, text));
  return createElement("label", {}, `${label} `, createElement("select", { name }, ...items));
}

export class ReviewView {
  form = createElement("form");
  status = createElement("p", { className: "status", role: "status" });
  list = createElement("div", { className: "groups" });
  removalSummary = createElement("summary");
  removalBody = createElement("div");
  pageInput = createElement("input", { type: "number", name: "page", min: "1", ariaLabel: "Page" });
  pageTotal = createElement("span");
  /** The groups that pass the filter, their pairs in the order of review, and the settings that chose them. */
  selection = { key: "", groups: /** @type {Group[]} */ ([]), queue: /** @type {number[]} */ ([]) };
  /** The photos that are listed, and those that are kept for them. */
  fates = { removed: /** @type {Set<number>} */ (new Set()), kept: /** @type {Set<number>} */ (new Set()) };
  /** What the groups were last drawn from. */
  drawnKey = "";
  revision = 0;

  /**
   * @param {HTMLElement} root
   * @param {ReviewData} data
   */
  constructor(root, data) {
    this.data = data;
    this.store = new DecisionStore(data);
    this.groups = this.buildGroups();
    this.dialog = new ComparisonDialog({
      decide: (decision) => this.decidePair(decision),
      undo: () => this.undoDecision(),
      move: (step) => this.movePair(step),
      close: () => this.changeView({ pair: "" }),
      toggle: (name) => this.changeView({ [name]: readAddress()[name] ? "" : "1" }),
    });
    const kinds = [["", "every kind"], ...KINDS.map((kind) => [kind, kind]), ["conflict", "label conflicts"]];
    const orders = [["", "kind"], ["weakest", "least certain"], ["strongest", "most certain"], ["size", "largest group"], ["name", "name"]];
    const search = createElement("label", {}, "Name ", createElement("input", { name: "search", type: "search" }));
    this.form.append(search, createMenu("kind", "Show", kinds), createMenu("order", "Sort by", orders));
    const applyForm = () => this.changeView({ .../** @type {Record<string, string>} */ (Object.fromEntries(new FormData(this.form))), page: "" });
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.oninput = this.form.onchange = applyForm;
    this.pageInput.onchange = () => this.openPage(Number(this.pageInput.value));
    this.undoButton = createButton("undo", "Undo", () => this.undoDecision());
    const toolbar = createElement(
      "div",
      { className: "toolbar" },
      createButton("start", "Review the least certain first", () => this.startReview()),
      this.undoButton,
      createButton("export", "Export decisions", () => downloadText("decisions.csv", this.store.formatCsv())),
    );
    /** @type {(text: string, step: number) => HTMLButtonElement} */
    const createPageButton = (text, step) => createButton(text.toLowerCase(), text, () => this.openPage(Number(this.pageInput.value) + step));
    this.pager = createElement("div", { className: "toolbar pager" }, createPageButton("Previous", -1), this.pageInput, this.pageTotal, createPageButton("Next", 1));
    const legend = createElement("details", {}, createElement("summary", {}, "What the kinds, the score and the decisions mean"), createElement("p", {}, LEGEND));
    const removals = createElement("details", { className: "removals", hidden: !data.removals }, this.removalSummary, this.removalBody);
    root.replaceChildren(removals, legend, this.form, toolbar, this.status, this.list, this.pager, this.dialog.element);
    this.drawView();
  }

  /** Each group has the leaked photos first, which are those of the latest set, and its least certain pair first. */
  buildGroups() {
    const { photos, pairs } = this.data;
    /** @type {Group[]} */
    const groupOfPhoto = [];
    const groups = this.data.groups.map((members) => {
      const isKept = new Set(members.flatMap((index) => photos[index].grounds.map(({ kept }) => kept)));
      const ordered = members.toSorted((a, b) => photos[b].set - photos[a].set || Number(isKept.has(b)) - Number(isKept.has(a)));
      const group = { photos: ordered, pairs: [], kind: KINDS.length };
      members.forEach((index) => (groupOfPhoto[index] = group));
      return /** @type {Group} */ (group);
    });
    for (const index of [...pairs.keys()].sort((a, b) => compareCertainty(pairs[a], pairs[b]))) {
      const group = groupOfPhoto[pairs[index].photos[0]];
      group.pairs.push(index);
      group.kind = Math.min(group.kind, KINDS.indexOf(pairs[index].kind));
    }
    return groups.filter((group) => group.pairs.length);
  }

  /** @param {Record<string, string>} changes An empty value removes its parameter. */
  changeView(changes) {
    const entries = Object.entries({ ...readAddress(), ...changes }).filter(([name, value]) => value || !(name in changes));
    replaceAddress(`#${new URLSearchParams(entries)}`);
    this.drawView();
  }

  /** @param {number} page */
  openPage(page) {
    this.changeView({ page: String(Math.max(1, Math.min(Number(this.pageInput.max), Math.round(page) || 1))) });
    this.status.scrollIntoView();
  }

  selectGroups() {
    const { search = "", kind = "", order = "" } = readAddress();
    const key = JSON.stringify([search, kind, order]);
    if (key === this.selection.key) return;
    const { photos, pairs } = this.data;
    const text = search.trim().toLowerCase();
    /** @type {(index: number) => boolean} */
    const hasKind = (index) => !kind || pairs[index].kind === kind || (kind === "conflict" && pairs[index].conflict);
    /** @type {Record<string, (a: Group, b: Group) => number>} */
    const orders = {
      weakest: (a, b) => compareCertainty(pairs[a.pairs[0]], pairs[b.pairs[0]]),
      strongest: (a, b) => compareCertainty(pairs[b.pairs[b.pairs.length - 1]], pairs[a.pairs[a.pairs.length - 1]]),
      size: (a, b) => b.photos.length - a.photos.length,
      name: (a, b) => Number(photos[a.photos[0]].name > photos[b.photos[0]].name) - 0.5,
    };
    const groups = this.groups.filter((group) => group.pairs.some(hasKind) && group.photos.some((index) => photos[index].name.toLowerCase().includes(text)));
    groups.sort(Object.hasOwn(orders, order) ? orders[order] : (a, b) => a.kind - b.kind);
    const queue = groups.flatMap((group) => group.pairs.filter(hasKind));
    if (order === "weakest") queue.sort((a, b) => compareCertainty(pairs[a], pairs[b]));
    this.selection = { key, groups, queue };
    for (const [name, value] of Object.entries({ search, kind, order })) this.form[name].value = value;
  }

  startReview() {
    this.changeView({ order: "weakest", page: "" });
    const { queue } = this.selection;
    this.openPair(queue.find((index) => !this.data.pairs[index].decision) ?? queue[0]);
  }

  /** @param {number | undefined} index */
  openPair(index) {
    this.changeView({ pair: index === undefined ? "" : this.data.pairs[index].key });
  }

  findOpenPair() {
    const key = readAddress().pair;
    return key ? this.data.pairs.findIndex((pair) => pair.key === key) : -1;
  }

  /** @param {number} step */
  movePair(step) {
    const { queue } = this.selection;
    const open = this.findOpenPair();
    this.openPair(queue[queue.indexOf(open) + step] ?? open);
  }

  /**
   * Marks the open pair, and opens the next one that is undecided.
   * @param {Decision} decision
   */
  decidePair(decision) {
    const { queue } = this.selection;
    const open = this.findOpenPair();
    this.store.setDecision(open, decision);
    this.revision += 1;
    this.openPair(queue.slice(queue.indexOf(open) + 1).find((index) => !this.data.pairs[index].decision));
  }

  undoDecision() {
    const index = this.store.undoDecision();
    this.revision += 1;
    if (index !== null) this.openPair(index);
  }

  drawView() {
    this.selectGroups();
    const { groups, queue, key } = this.selection;
    const view = readAddress();
    const pageCount = Math.max(1, Math.ceil(groups.length / GROUPS_PER_PAGE));
    const page = Math.max(1, Math.min(pageCount, Math.round(Number(view.page)) || 1));
    const drawnKey = JSON.stringify([key, page, this.revision]);
    if (drawnKey !== this.drawnKey) {
      this.drawnKey = drawnKey;
      this.drawRemovals();
      this.drawGroups(groups.slice((page - 1) * GROUPS_PER_PAGE, page * GROUPS_PER_PAGE), view.order);
      const decidedCount = this.data.pairs.filter(({ decision }) => decision).length;
      const warning = this.store.isVolatile ? " This browser does not store them, so export them before you leave." : "";
      const counts = `${groups.length.toLocaleString("en")} of ${formatCount(this.groups.length, "group")}`;
      this.status.textContent = `${counts}. Decided: ${decidedCount.toLocaleString("en")} of ${formatCount(this.data.pairs.length, "pair")}.${warning}`;
      this.undoButton.disabled = !this.store.history.length;
      this.pager.hidden = pageCount === 1;
      this.pageTotal.textContent = `of ${formatCount(pageCount, "page")}`;
    }
    Object.assign(this.pageInput, { value: page, max: pageCount });
    const open = this.findOpenPair();
    if (open < 0) return this.closeDialog();
    const pair = this.data.pairs[open];
    const position = queue.includes(open) ? `Pair ${queue.indexOf(open) + 1} of ${queue.length.toLocaleString("en")}` : "Pair";
    const fates = pair.photos.map((index) => this.describeFate(index));
    const photos = pair.photos.map((index) => this.data.photos[index]);
    this.dialog.showPair(pair, photos, { position, fates, isBlinking: Boolean(view.blink), isPlain: Boolean(view.plain) });
  }

  /** Closes the dialog, and puts the focus on the button of its last pair, which may have been drawn again. */
  closeDialog() {
    if (!this.dialog.element.open) return;
    this.dialog.element.close();
    [...this.list.querySelectorAll("button")].find((button) => button.value === this.dialog.pair?.key)?.focus();
  }

  drawRemovals(maxCount = INITIAL_PATH_COUNT) {
    const removals = this.store.listRemovals();
    const removed = new Set(removals.map(({ photo }) => photo));
    this.fates = { removed, kept: new Set([...removed].map((index) => this.store.findGround(index)?.kept ?? -1)) };
    this.removalSummary.textContent = `${formatCount(removals.length, "file")} to remove`;
    const items = removals.slice(0, maxCount).map(({ name, photo, isLabel }) => {
      const remark = isLabel ? `A label of ${this.data.photos[photo].name}` : this.describeFate(photo);
      return createElement("li", {}, createElement("bdi", {}, name), createElement("small", {}, remark));
    });
    const download = createButton("list", "Download the list", () => downloadText("drop.txt", removals.map(({ line }) => line).join("")));
    if (removals.some(({ line }) => line === null)) Object.assign(download, { disabled: true, textContent: "A name has a line break or is not UTF-8, so use --drop" });
    const more = removals.length > maxCount ? [createButton("", "Show more", () => this.drawRemovals(EXPANSION_FACTOR * maxCount))] : [];
    this.removalBody.replaceChildren(createElement("div", { className: "toolbar" }, download), createElement("ul", {}, ...items), ...more);
  }

  /**
   * What becomes of the photo at `index`. Within a `group`, other photos are called by their numbers.
   * @param {number} index
   * @param {Group} [group]
   */
  describeFate(index, group) {
    const ground = this.fates.removed.has(index) && this.store.findGround(index);
    if (ground) {
      const position = group?.photos.indexOf(ground.kept) ?? -1;
      return `To be removed, since ${position < 0 ? this.data.photos[ground.kept].name : `photo ${position + 1}`} ${ground.reason}`;
    }
    if (!this.fates.kept.has(index)) return this.data.removals ? "Stays" : "";
    return this.data.sets.length > 1 ? "Leaked, and is kept" : "Kept";
  }

  /**
   * @param {Group[]} groups
   * @param {string | undefined} order
   */
  drawGroups(groups, order) {
    const nodes = groups.flatMap((group, position) => {
      const beginsKind = !order && group.kind !== groups[position - 1]?.kind;
      const count = beginsKind ? this.selection.groups.filter(({ kind }) => kind === group.kind).length : 0;
      const heading = beginsKind ? [createElement("h2", {}, `${KINDS[group.kind]}: ${formatCount(count, "group")}`)] : [];
      return [...heading, this.createArticle(group, INITIAL_ITEM_COUNT)];
    });
    this.list.replaceChildren(...nodes);
  }

  /**
   * At most `maxCount` of the photos and of the pairs of `group`.
   * @param {Group} group
   * @param {number} maxCount
   * @returns {HTMLElement}
   */
  createArticle(group, maxCount) {
    const buttons = group.pairs.slice(0, maxCount).map((index) => {
      const { photos, kind, score, conflict, decision, key } = this.data.pairs[index];
      const numbers = photos.map((photo) => group.photos.indexOf(photo) + 1).sort((a, b) => a - b);
      const text = [`${numbers.join(" and ")}: ${kind}`, score, conflict && "label conflict", decision].filter((part) => part || part === 0);
      return Object.assign(createButton(decision ?? (conflict ? "conflict" : ""), text.join(", "), () => this.openPair(index)), { value: key });
    });
    const figures = group.photos.slice(0, maxCount).map((index, position) => this.createFigure(group, index, position));
    const pairs = createElement("div", { className: "toolbar pairs" }, ...buttons);
    const article = createElement("article", {}, createElement("div", { className: "figures" }, ...figures), pairs);
    if (Math.max(group.photos.length, group.pairs.length) > maxCount) {
      const expand = () => {
        const larger = this.createArticle(group, EXPANSION_FACTOR * maxCount);
        article.replaceWith(larger);
        larger.querySelectorAll("button")[buttons.length - 1].focus();
      };
      pairs.append(createButton("", `Show more of ${formatCount(group.photos.length, "photo")} and ${formatCount(group.pairs.length, "pair")}`, expand));
    }
    return article;
  }

  /**
   * The photo at `index`, with the outlines of its pairs. It is at `position` in its `group`.
   * @param {Group} group
   * @param {number} index
   * @param {number} position
   */
  createFigure(group, index, position) {
    const photo = this.data.photos[index];
    const pairs = group.pairs.values().map((pair) => this.data.pairs[pair]).filter(({ photos }) => photos.includes(index));
    const polygons = pairs.take(INITIAL_ITEM_COUNT).map(({ photos, outlines }) => outlines[photos.indexOf(index)]).toArray();
    const image = photo.source ? createElement("img", { src: photo.source, alt: "", loading: "lazy" }) : createElement("small", {}, "No picture: the report is full");
    const picture = createElement("div", { className: "picture" }, image, createOutlines(photo, polygons));
    const name = createElement("bdi", {}, photo.name);
    const size = [`${photo.width}×${photo.height}`, photo.remark].filter(Boolean).join(", ");
    const caption = createElement("figcaption", {}, createElement("b", {}, `${position + 1} `), photo.link ? createElement("a", { href: photo.link }, name) : name);
    caption.append(createElement("small", {}, size), createElement("small", { className: "fate" }, this.describeFate(index, group)));
    const className = this.fates.removed.has(index) ? "removed" : this.fates.kept.has(index) ? "kept" : "";
    return createElement("figure", { className }, picture, caption);
  }
}
