// The drawing pad of a picture model, for mouse, touch, pen and keyboard.

import { clear, explain, present } from "./answer.js";
import { answerFiles } from "./batch.js";
import { clearBoxes, frameFor, showBoxes, wholeFrame } from "./boxes.js";
import { byId, kept, post } from "./common.js";
import { onFiles, postFiles } from "./files.js";

const PEN_WIDTH = 22;
const KEY_STEP = 20;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const pad = byId("pad");
const nib = byId("nib");
const ink = pad.getContext("2d", { willReadFrequently: true });
const pen = { x: pad.width / 2, y: pad.height / 4, down: false, pointer: null };
// `changed` is set while the pad holds strokes that the server has not seen. `sheet` counts the
// wipes, so that work begun on an earlier sheet is dropped.
let changed = false;
let asking = false;
let sheet = 0;

const showsPhoto = () => pad.classList.contains("photo");

function whiten() {
  ink.fillStyle = "#fff";
  ink.fillRect(0, 0, pad.width, pad.height);
}

function wipe() {
  whiten();
  clearBoxes();
  Object.assign(ink, { lineWidth: PEN_WIDTH, lineCap: "round", strokeStyle: "#111" });
  changed = pen.down = false;
  pad.classList.remove("photo");
  kept.write(null);
  nib.classList.remove("down");
  sheet += 1;
  clear();
}

/** The pad as a PNG file, kept for a reload. Chromium's toBlob can wait a second for idle time. */
function snapshot() {
  const drawing = pad.toDataURL();
  kept.write({ drawing });
  return Uint8Array.from(atob(drawing.split(",")[1]), (byte) => byte.charCodeAt(0));
}

/** Keep one request under way at a time, and always end with the finished drawing. */
async function ask() {
  changed = true;
  if (asking) return;
  asking = true;
  while (changed) {
    changed = false;
    await present(post(`predict/image?explain=${explain}`, snapshot()), { shown: showBoxes });
  }
  asking = false;
}

function moveTo(x, y) {
  if (pen.down) {
    ink.beginPath();
    ink.moveTo(pen.x, pen.y);
    ink.lineTo(x + 0.01, y); // A line of no length would leave no dot.
    ink.stroke();
    ask();
  }
  Object.assign(pen, { x, y });
}

function lower() {
  if (showsPhoto()) wipe();
  pen.down = true;
  moveTo(pen.x, pen.y);
}

function follow(event) {
  const box = pad.getBoundingClientRect();
  const scale = pad.width / box.width;
  moveTo((event.clientX - box.left) * scale, (event.clientY - box.top) * scale);
}

pad.addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || pen.pointer !== null) return;
  if (showsPhoto() && event.pointerType !== "mouse") return; // A finger on a photo scrolls.
  pad.setPointerCapture(event.pointerId);
  Object.assign(pen, { pointer: event.pointerId, down: false });
  nib.hidden = true;
  follow(event);
  lower();
});

pad.addEventListener("pointermove", (event) => event.pointerId === pen.pointer && follow(event));

// Without this, Chromium takes a quick stroke for a fling, and the next tap only ends the fling.
pad.addEventListener("touchmove", (event) => showsPhoto() || event.preventDefault(), { passive: false });

pad.addEventListener("lostpointercapture", (event) => {
  if (event.pointerId === pen.pointer) Object.assign(pen, { pointer: null, down: false });
});

function showNib() {
  Object.assign(nib.style, { left: `${(100 * pen.x) / pad.width}%`, top: `${(100 * pen.y) / pad.height}%` });
  nib.classList.toggle("down", pen.down);
  nib.hidden = false;
}

pad.addEventListener("keydown", (event) => {
  if (event.key in ARROWS) {
    const [across, down] = ARROWS[event.key];
    const within = (place) => Math.min(Math.max(place, 0), pad.width);
    moveTo(within(pen.x + across * KEY_STEP), within(pen.y + down * KEY_STEP));
  } else if (event.key === " " || event.key === "Enter") {
    if (pen.down) pen.down = false;
    else lower();
  } else if (event.key === "Delete" || event.key === "Backspace") {
    wipe();
  } else {
    return;
  }
  event.preventDefault();
  showNib();
});

pad.addEventListener("focus", () => pad.matches(":focus-visible") && showNib());
pad.addEventListener("blur", () => (nib.hidden = true));
byId("clear").addEventListener("click", wipe);

// The file itself is sent, so that it gets the answer that nearkin predict gives it.
onFiles(byId("photo"), pad, async (files) => {
  if (files.length !== 1 || files[0].name.endsWith(".zip")) {
    answerFiles(files);
    byId("drop").scrollIntoView();
    return;
  }
  wipe();
  pad.classList.add("photo");
  const drawnOn = sheet;
  let answer = null;
  const request = postFiles("predict/image", [["explain", explain]], files, byId("photo"));
  const answered = present(request, { shown: (given) => (answer = given) });
  // The server also reads formats that the browser cannot show.
  const photo = await createImageBitmap(files[0].file).catch(() => null);
  if (!photo || drawnOn !== sheet) return;
  showPhoto(photo, photo, wholeFrame(photo));
  await answered;
  if (!answer || drawnOn !== sheet) return;
  const frame = frameFor(answer);
  showPhoto(photo, answer.size, frame);
  showBoxes(answer, frame);
});

/** Fill the pad with a square of a photo, given in the pixels that the photo has at `size`. */
function showPhoto(photo, size, frame) {
  const scale = pad.width / frame.side;
  whiten();
  ink.imageSmoothingQuality = "high";
  ink.drawImage(photo, -frame.left * scale, -frame.top * scale, size.width * scale, size.height * scale);
}

const before = kept.read();
wipe();
if (before?.drawing) {
  const drawing = Object.assign(new Image(), { src: before.drawing });
  drawing.addEventListener("load", () => {
    ink.drawImage(drawing, 0, 0);
    ask();
  });
}
