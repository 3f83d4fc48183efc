// Uploads whole files, shows their first answers and offers the rest as CSV.

import { answerText, byId, cellText, counted, element, fillList, percent, table, tell } from "./common.js";
import { nameOf, onFiles, postFiles } from "./files.js";

const status = byId("batch-status");
const download = byId("download");
const preview = byId("preview");
// A model of pictures has neither of these.
const form = byId("read-options");
const keep = byId("keep");
let latest = 0;
let chosen;

export function answerFiles(files) {
  chosen = files;
  form?.reset(); // What was set for one file must not be applied to the next.
  for (const part of form ? [form, ...form.querySelectorAll(".field")] : []) part.hidden = true;
  offerColumns([]);
  send();
}

onFiles(byId("file"), byId("drop"), answerFiles);

form?.addEventListener("submit", (event) => {
  event.preventDefault();
  offerColumns([]); // Read another way, the file may have other columns.
  send();
});

keep?.addEventListener("change", send);

async function send() {
  const turn = ++latest;
  tell(byId("batch-problem"), "");
  fillList(byId("batch-notes"), []);
  download.hidden = preview.hidden = true;
  status.textContent = `Reading ${nameOf(chosen)}…`;
  const query = [
    ...[...new FormData(form ?? undefined)].filter(([, value]) => value),
    ...[...(keep?.querySelectorAll(":checked") ?? [])].map((box) => ["keep", box.value]),
    ["summary", true],
    ["row_numbers", true],
  ];
  try {
    const reply = await postFiles("predict/file", query, chosen, byId("file"));
    if (turn === latest) show(reply, nameOf(chosen));
  } catch (error) {
    if (turn !== latest) return;
    status.textContent = "";
    tell(byId("batch-problem"), offer(error.message, error.options));
  }
}

function offerColumns(names) {
  if (!keep) return;
  const box = (value) => Object.assign(element("input", ""), { type: "checkbox", value });
  byId("keep-choices").replaceChildren(...names.map((name) => element("label", "", box(name), name)));
  keep.hidden = !names.length;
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
  if (keep?.hidden) offerColumns(reply.input_columns);

  const after = reply.columns.indexOf("prediction") + 1;
  const text = (cell, at) => {
    if (at === after - 1) return answerText(cell);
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
