// The drawing pad of a picture model, for mouse, touch, pen and keyboard.

import "./batch.js";
import { clear, explain, present } from "./answer.js";
import { byId, onFile, post, postFile } from "./common.js";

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
let showsPhoto = false;
let sheet = 0;

function wipe() {
  ink.fillStyle = "#fff";
  ink.fillRect(0, 0, pad.width, pad.height);
  Object.assign(ink, { lineWidth: PEN_WIDTH, lineCap: "round", strokeStyle: "#111" });
  changed = showsPhoto = pen.down = false;
  nib.classList.remove("down");
  sheet += 1;
  clear();
}

/** The pad as a PNG file. Chromium's toBlob waits for idle time, which can take a second. */
function snapshot() {
  return Uint8Array.from(atob(pad.toDataURL().split(",")[1]), (byte) => byte.charCodeAt(0));
}

/** Keep one request under way at a time, and always end with the finished drawing. */
async function ask() {
  changed = true;
  if (asking) return;
  asking = true;
  while (changed) {
    changed = false;
    await present(post(`predict/image?explain=${explain}`, snapshot()));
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
  if (showsPhoto) wipe();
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
  pad.setPointerCapture(event.pointerId);
  Object.assign(pen, { pointer: event.pointerId, down: false });
  nib.hidden = true;
  follow(event);
  lower();
});

pad.addEventListener("pointermove", (event) => event.pointerId === pen.pointer && follow(event));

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
onFile(byId("photo"), pad, async (file) => {
  wipe();
  showsPhoto = true;
  const drawnOn = sheet;
  present(postFile("predict/image", { explain }, file, byId("photo")));
  // The server also reads formats that the browser cannot show.
  const photo = await createImageBitmap(file).catch(() => null);
  if (!photo || drawnOn !== sheet) return;
  const scale = pad.width / Math.max(photo.width, photo.height);
  const [width, height] = [photo.width * scale, photo.height * scale];
  ink.drawImage(photo, (pad.width - width) / 2, (pad.height - height) / 2, width, height);
});

wipe();
