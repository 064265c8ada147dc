// The decisions about pairs, which the browser stores, and the list to remove that they select.

/** @import { Decision, Removal, ReviewData } from "./types.js" */

const STORAGE_PREFIX = "patchdex-decision-";

export class DecisionStore {
  /** Each change: the index of a pair, and the decision that it had before. @type {[number, Decision][]} */
  history = [];
  /** Whether the browser has refused to store decisions. */
  isVolatile = false;

  /** @param {ReviewData} data */
  constructor(data) {
    this.data = data;
    this.useStorage((storage) => {
      for (const pair of data.pairs) {
        const stored = /** @type {Decision | ""} */ (storage.getItem(STORAGE_PREFIX + pair.key));
        if (stored !== null) pair.decision = stored || null;
      }
    });
  }

  /** @param {(storage: Storage) => void} action */
  useStorage(action) {
    try {
      action(localStorage);
    } catch {
      this.isVolatile = true;
    }
  }

  /**
   * @param {number} index
   * @param {Decision} decision
   */
  setDecision(index, decision) {
    const pair = this.data.pairs[index];
    this.history.push([index, pair.decision]);
    pair.decision = decision;
    this.useStorage((storage) => storage.setItem(STORAGE_PREFIX + pair.key, decision ?? ""));
  }

  /** Takes back the last change, and returns the index of its pair. */
  undoDecision() {
    const change = this.history.pop();
    if (!change) return null;
    this.setDecision(...change);
    this.history.pop();
    return change[0];
  }

  /**
   * The first ground for removing the photo at `index` that holds.
   * @param {number} index
   */
  findGround(index) {
    const { photos, pairs } = this.data;
    return photos[index].grounds.find(({ pair, accepted }) => accepted.includes(pair === null ? null : pairs[pair].decision));
  }

  /** @returns {Removal[]} */
  listRemovals() {
    return (this.data.removals ?? []).filter(({ required }) => required.every((index) => this.findGround(index)));
  }

  formatCsv() {
    const { photos, pairs, otherRows } = this.data;
    const decided = pairs.flatMap(({ photos: ends, decision }) => (decision ? [[...ends.map((index) => photos[index].cell), decision]] : []));
    /** @param {string} cell */
    const quoteCell = (cell) => (/[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
    const rows = [["path_a", "path_b", "decision"], ...decided, ...otherRows];
    return rows.map((row) => `${row.map(quoteCell).join(",")}\n`).join("");
  }
}
