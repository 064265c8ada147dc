// The data of the review view, as `data.rs` writes it.

/** @typedef {"same" | "different" | null} Decision */
/** @typedef {[number, number]} Point */

/**
 * Why a photo may be removed. It holds if the decision about `pair` is one of `accepted`.
 * @typedef {{kept: number, reason: string, pair: number | null, accepted: Decision[]}} Ground
 */

/**
 * `cell` is the name as a spreadsheet may hold it. `source` and `largeSource` are addresses of its picture.
 * @typedef {{name: string, cell: string, set: number, width: number, height: number, grounds: Ground[],
 *   source?: string, largeSource?: string, link?: string, remark?: string | null}} Photo
 */

/**
 * `homography` maps the first photo to the second. `coverage` and `changed` are percentages.
 * @typedef {{key: string, photos: [number, number], outlines: [Point[], Point[]], homography: number[][],
 *   kind: string, score: number, coverage: number, changed: number, geometry: string, conflict: boolean,
 *   decision: Decision}} Pair
 */

/**
 * A path that is listed if a ground holds for each of the `required` photos. No list can hold it if `line` is null.
 * @typedef {{name: string, line: string | null, photo: number, isLabel: boolean, required: number[]}} Removal
 */

/**
 * `groups` are indices of photos. `otherRows` are given decisions about no pair of this view.
 * @typedef {{sets: string[], photos: Photo[], pairs: Pair[], groups: number[][], removals: Removal[] | null,
 *   otherRows: string[][]}} ReviewData
 */

export {};
