// Marks what was read where. The marks lie over the pad, so they are never sent with a drawing.

import { byId, element, percent, tell } from "./common.js";

// A symbol with less confidence than this is marked as doubtful.
const SURE = 0.9;
// As shares of the pad's side: lower digits are enlarged, and have no room for a percentage.
const SMALL = 0.12;
const MARGIN = 0.06;

const height = (box) => box.bottom - box.top;
const glyphsOf = (answer) => answer.parts ?? (answer.box ? [answer] : []);

/** The square around a whole picture, in its own pixels. */
export function wholeFrame(size) {
  return squareAround([{ left: 0, top: 0, right: size.width, bottom: size.height }], 0);
}

/** The square of a photo to show: all of it, or only the writing if that is small. */
export function frameFor(answer) {
  const whole = wholeFrame(answer.size);
  if (!isSmall(answer, whole)) return whole;
  const boxes = [...glyphsOf(answer), ...answer.signs].map((one) => one.box).concat(answer.unread);
  const close = squareAround(boxes, MARGIN, 4 * height(boxes[0]));
  return close.side < whole.side ? { ...close, enlarged: true } : whole;
}

function squareAround(boxes, margin, least = 0) {
  const [left, top] = ["left", "top"].map((edge) => Math.min(...boxes.map((box) => box[edge])));
  const [right, bottom] = ["right", "bottom"].map((edge) => Math.max(...boxes.map((box) => box[edge])));
  const side = Math.max(Math.max(right - left, bottom - top) / (1 - 2 * margin), least);
  return { left: (left + right - side) / 2, top: (top + bottom - side) / 2, side };
}

function isSmall(answer, frame) {
  const heights = glyphsOf(answer).map((one) => height(one.box)).sort((a, b) => a - b);
  return heights[heights.length >> 1] < SMALL * frame.side;
}

export function clearBoxes() {
  byId("boxes").replaceChildren();
  tell(byId("boxes-hint"), "");
}

/** Mark each symbol, and any ink that was not read, on a pad that shows `frame`. */
export function showBoxes(answer, frame = wholeFrame(answer.size)) {
  const crowded = isSmall(answer, frame);
  const mark = (box, kind, ...label) => {
    const made = element("div", `box ${kind}`, element("span", "", ...label));
    const lengths = { left: box.left - frame.left, top: box.top - frame.top, width: box.right - box.left, height: height(box) };
    for (const [name, length] of Object.entries(lengths)) made.style[name] = `${(100 * length) / frame.side}%`;
    return made;
  };
  const symbol = ({ box, prediction, text = prediction, confidence, unfamiliar }) => {
    const kind = unfamiliar || confidence < SURE ? "doubtful" : "";
    const figure = confidence === null || (crowded && !kind) ? "" : ` ${Math.floor(100 * confidence)}%`;
    return mark(box, kind, element("b", "", String(text)), figure);
  };
  // A picture that is taken as it stands has nothing to point out.
  const { width: across, height: down } = answer.size;
  const glyphs = glyphsOf(answer).filter(({ box }) => height(box) < down || box.right - box.left < across);
  const unread = answer.unread.map((box) => mark(box, "unread", crowded ? "?" : "not read"));
  byId("boxes").replaceChildren(...[...glyphs, ...answer.signs].map(symbol), ...unread);
  byId("boxes").classList.toggle("crowded", crowded);
  const hints = [
    frame.enlarged && "Enlarged to the writing.",
    crowded && `A digit with no figure has a confidence of ${percent(SURE)} or more.`,
  ];
  tell(byId("boxes-hint"), hints.filter(Boolean).join(" "));
}
