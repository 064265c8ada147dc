// Resampling the two photos of a pair to one frame, and highlighting where they differ.

/** @import { Pair, Photo, Point } from "./types.js" */

// The longest side of the frame in pixels, and its margin around the shared region as a fraction of that.
const FRAME_SIDE = 800;
const FRAME_MARGIN = 0.15;
// Differences are averaged over square cells, of which the frame's longest side has this many.
const CELL_COUNT = 80;
// A cell is highlighted from this mean difference in grey levels, and from this multiple of the median cell's.
const MIN_DIFFERENCE = 14;
const MIN_DIFFERENCE_RATIO = 3;
const HIGHLIGHT_COLOR = [0, 230, 255, 120];

/**
 * The inverse of a 3×3 matrix, up to scale.
 * @param {number[][]} matrix
 */
function invertHomography([[a, b, c], [d, e, f], [g, h, i]]) {
  return [
    [e * i - f * h, c * h - b * i, b * f - c * e],
    [f * g - d * i, a * i - c * g, c * d - a * f],
    [d * h - e * g, b * g - a * h, a * e - b * d],
  ];
}

/** @param {Photo} photo */
async function loadPixels({ source, largeSource }) {
  const image = Object.assign(new Image(), { src: largeSource ?? source });
  await image.decode();
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(image.width, image.height).getContext("2d"));
  context.drawImage(image, 0, 0);
  return context.getImageData(0, 0, image.width, image.height);
}

/**
 * The part of `photo` around `outline`: its top left corner, its size when drawn, and its pixels for each drawn one.
 * @param {Photo} photo
 * @param {Point[]} outline
 */
function chooseFrame(photo, outline) {
  const [[left, right], [top, bottom]] = [photo.width, photo.height].map((length, axis) => {
    const values = outline.map((point) => point[axis]);
    const [start, end] = [Math.min(...values), Math.max(...values)];
    const margin = FRAME_MARGIN * (end - start);
    return [Math.max(0, start - margin), Math.min(length, end + margin)];
  });
  const step = Math.max(right - left, bottom - top, 1) / FRAME_SIDE;
  const [width, height] = [right - left, bottom - top].map((length) => Math.max(1, Math.round(length / step)));
  return { left, top, width, height, step };
}

/**
 * Samples `pixels`, which show `photo`, bilinearly over `frame`. What lies outside the photo is transparent.
 * @param {ImageData} pixels
 * @param {Photo} photo
 * @param {number[][]} homography The map from the frame's photo to this one.
 * @param {ReturnType<typeof chooseFrame>} frame
 */
function resamplePhoto({ data, width, height }, photo, [[a, b, c], [d, e, f], [g, h, i]], frame) {
  const output = new ImageData(frame.width, frame.height);
  for (let index = 0; index < frame.width * frame.height; index++) {
    const x = frame.left + ((index % frame.width) + 0.5) * frame.step;
    const y = frame.top + (Math.floor(index / frame.width) + 0.5) * frame.step;
    const divisor = g * x + h * y + i;
    const across = (a * x + b * y + c) / divisor / photo.width;
    const down = (d * x + e * y + f) / divisor / photo.height;
    if (!(across >= 0 && across <= 1 && down >= 0 && down <= 1)) continue;
    const column = Math.min(Math.max(across * width - 0.5, 0), width - 1);
    const row = Math.min(Math.max(down * height - 0.5, 0), height - 1);
    const start = 4 * (Math.floor(row) * width + Math.floor(column));
    const [right, below] = [column % 1, row % 1];
    for (let at = start; at < start + 3; at++) {
      const next = right ? 4 : 0;
      const under = below ? at + 4 * width : at;
      const upper = data[at] + right * (data[at + next] - data[at]);
      const lower = data[under] + right * (data[under + next] - data[under]);
      output.data[4 * index + at - start] = upper + below * (lower - upper);
    }
    output.data[4 * index + 3] = 255;
  }
  return output;
}

/**
 * A small image that colours the cells in which the two differ, after one tone curve for each channel.
 * @param {ImageData} first
 * @param {ImageData} second
 */
function highlightDifferences(first, second) {
  const cellSide = FRAME_SIDE / CELL_COUNT;
  const [columnCount, rowCount] = [first.width, first.height].map((length) => Math.ceil(length / cellSide));
  // For each channel and level of the first, a histogram of the second's values.
  const histograms = Array.from({ length: 3 * 256 }, () => new Uint32Array(256));
  const residuals = new Float64Array(3 * columnCount * rowCount);
  /** @param {(offset: number, level: number, cell: number) => void} visit */
  const visitSharedValues = (visit) => {
    for (let index = 0; index < first.width * first.height; index++) {
      if (!first.data[4 * index + 3] || !second.data[4 * index + 3]) continue;
      const cell = Math.floor(index / first.width / cellSide) * columnCount + Math.floor((index % first.width) / cellSide);
      for (let channel = 0; channel < 3; channel++) {
        visit(4 * index + channel, 256 * channel + first.data[4 * index + channel], 3 * cell + channel);
      }
    }
  };
  visitSharedValues((offset, level) => (histograms[level][second.data[offset]] += 1));
  // Medians are not moved by what has changed.
  const curves = histograms.map((histogram) => {
    let remaining = histogram.reduce((sum, count) => sum + count) / 2;
    return histogram.findIndex((count) => (remaining -= count) <= 0);
  });
  visitSharedValues((offset, level, cell) => (residuals[cell] += (second.data[offset] - curves[level]) / cellSide ** 2));
  const differences = Float64Array.from({ length: columnCount * rowCount }, (_, cell) =>
    Math.max(...residuals.subarray(3 * cell, 3 * cell + 3).map(Math.abs)),
  );
  const threshold = Math.max(MIN_DIFFERENCE, MIN_DIFFERENCE_RATIO * differences.toSorted()[differences.length >> 1]);
  const highlight = new ImageData(columnCount, rowCount);
  for (const [cell, difference] of differences.entries()) {
    // A cell without such neighbours is an edge that the two resolve differently.
    const neighbours = [-1, 1, -columnCount, columnCount].filter((step) => differences[cell + step] >= threshold);
    if (difference >= threshold && neighbours.length > 1) highlight.data.set(HIGHLIGHT_COLOR, 4 * cell);
  }
  return highlight;
}

/**
 * The two photos of `pair` in the frame of the second, and their highlight, which is empty unless the pair has changed.
 * @param {Pair} pair
 * @param {Photo[]} photos
 */
export async function alignPair(pair, [first, second]) {
  const pixels = await Promise.all([first, second].map(loadPixels));
  const frame = chooseFrame(second, pair.outlines[1]);
  const identity = [0, 1, 2].map((row) => [0, 1, 2].map((column) => Number(row === column)));
  const images = [resamplePhoto(pixels[0], first, invertHomography(pair.homography), frame), resamplePhoto(pixels[1], second, identity, frame)];
  return { images, highlight: pair.changed ? highlightDifferences(images[0], images[1]) : new ImageData(1, 1) };
}
