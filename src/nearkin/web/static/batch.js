// Uploads a whole file, shows its first answers and offers the rest as CSV.

import { byId, cellText, counted, fillList, onFile, percent, postFile, table, tell } from "./common.js";

const status = byId("batch-status");
const download = byId("download");
const preview = byId("preview");
const form = byId("read-options"); // A model of pictures has none.
let latest = 0;
let chosen;

onFile(byId("file"), byId("drop"), (file) => {
  chosen = file;
  form?.reset(); // What was set for one file must not be applied to the next.
  for (const part of form ? [form, ...form.querySelectorAll(".field")] : []) part.hidden = true;
  send(file);
});

form?.addEventListener("submit", (event) => {
  event.preventDefault();
  send(chosen);
});

async function send(file) {
  const turn = ++latest;
  tell(byId("batch-problem"), "");
  fillList(byId("batch-notes"), []);
  download.hidden = preview.hidden = true;
  status.textContent = `Reading ${file.name}…`;
  const given = Object.fromEntries([...new FormData(form ?? undefined)].filter(([, value]) => value));
  try {
    const reply = await postFile("predict/file", { ...given, summary: true }, file, byId("file"));
    if (turn === latest) show(reply, file.name);
  } catch (error) {
    if (turn !== latest) return;
    status.textContent = "";
    tell(byId("batch-problem"), offer(error.message, error.options));
  }
}

/** Show the control of each option, and reword the text to name controls in place of parameters. */
function offer(text, options = []) {
  for (const { name, value } of form ? options : []) {
    const control = form.elements[name];
    form.hidden = control.parentElement.hidden = false;
    const title = `“${control.labels[0].textContent}”`;
    const choice = [...(control.options ?? [])].find((one) => one.value === String(value))?.text ?? value;
    const mention = new RegExp(`(pass )?\`${name}(?:="?([^\`]*?)"?)?\`( with)?`, "gi");
    text = text.replace(mention, (whole, pass, advised = null, rest = "") => {
      if (String(advised).toLowerCase() !== String(value).toLowerCase()) return whole;
      if (!pass) return (value === null ? title : `“${choice}”`) + rest;
      return `${pass[0] === "P" ? "Set" : "set"} ${title}${value === null ? rest && " to" : ` to “${choice}”`}`;
    });
  }
  return text;
}

function show(reply, name) {
  const first = reply.preview.length < reply.rows ? ` The first ${reply.preview.length} are below.` : "";
  const odd = reply.unfamiliar ? `, ${reply.unfamiliar.toLocaleString("en")} flagged as unfamiliar` : "";
  status.textContent = `${name}: ${counted(reply.rows, "answer")}${odd}.${first}`;
  fillList(byId("batch-notes"), reply.notes.map((note) => offer(note, reply.options)));

  const after = reply.columns.indexOf("prediction") + 1;
  const text = (cell, at) => {
    if (at < after || cell === null) return cellText(cell);
    if (typeof cell === "boolean") return cell ? "yes" : "no";
    return percent(cell);
  };
  preview.replaceChildren(table(reply.columns, reply.preview.map((row) => row.map(text)), after));

  URL.revokeObjectURL(download.href);
  download.href = URL.createObjectURL(new Blob([reply.csv], { type: "text/csv" }));
  download.download = `${name.replace(/\.[^.]*$/, "")}-predictions.csv`;
  download.hidden = preview.hidden = false;
}
