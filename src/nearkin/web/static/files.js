// Takes the files that are chosen or dropped, and sends them. Each is a `{ name, file }`.

import { counted, post } from "./common.js";

const HIDDEN = /^(\.|~\$|__MACOSX$|Thumbs\.db$|desktop\.ini$)/;

/** The files, as a message speaks of them. */
export const nameOf = (files) => (files.length === 1 ? files[0].name : counted(files.length, "file"));

/** Post files chosen with `input`, unless they are past the limits that the input states. */
export async function postFiles(path, query, files, input) {
  const { limit, most = 1 } = input.dataset;
  if (!files.length) throw new Error("What was dropped holds no files that can be read.");
  if (files.length > most) throw new Error(`${nameOf(files)} are over the limit of ${most}. Send them as a zip.`);
  if (files.reduce((sum, { file }) => sum + file.size, 0) > limit * 2 ** 20) {
    throw new Error(`${nameOf(files)}: over the limit of ${limit} MB.`);
  }
  // To fetch, a file that has changed or gone looks like a server that is down.
  await Promise.all(files.map(checkReadable));
  if (files.length === 1) {
    return post(`${path}?${new URLSearchParams([...query, ["name", files[0].name]])}`, files[0].file);
  }
  const form = new FormData();
  for (const { name, file } of files) form.append("file", file, name);
  return post(`${path}?${new URLSearchParams(query)}`, form);
}

async function checkReadable({ name, file }) {
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    throw new Error(`${name} cannot be read. If it has changed or moved, choose it again.`);
  }
}

/** Call `take` with the files that are chosen with `input`, or dropped on `target`. */
export function onFiles(input, target, take) {
  input.addEventListener("change", () => {
    if (input.files.length) take([...input.files].map((file) => ({ name: file.name, file })));
    input.value = ""; // So that the same file can be chosen again.
  });
  target.addEventListener("dragover", (event) => {
    event.preventDefault();
    target.classList.add("over");
  });
  target.addEventListener("dragleave", () => target.classList.remove("over"));
  target.addEventListener("drop", async (event) => {
    event.preventDefault();
    target.classList.remove("over");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    if (items.length) take((await Promise.all(items.map(dropped)).catch(() => [])).flat());
  });
}

function dropped(item) {
  const entry = item.webkitGetAsEntry();
  const file = item.getAsFile();
  return entry?.isDirectory ? filesAt(entry) : [{ name: file.name, file }];
}

/** A file, or the files of a folder at every depth, with 2.png before 10.png. */
async function filesAt(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ name: entry.fullPath.slice(1), file }];
  }
  const reader = entry.createReader();
  const next = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  const entries = [];
  for (let some = await next(); some.length; some = await next()) entries.push(...some);
  entries.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  return (await Promise.all(entries.filter(({ name }) => !HIDDEN.test(name)).map(filesAt))).flat();
}
