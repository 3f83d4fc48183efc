// Uploads a whole file, shows its first answers and offers the rest as CSV.

import { byId, cellText, counted, fillList, onFile, percent, postFile, table, tell } from "./common.js";

const status = byId("batch-status");
const download = byId("download");
const preview = byId("preview");
let latest = 0;

onFile(byId("file"), byId("drop"), async (file) => {
  const turn = ++latest;
  tell(byId("batch-problem"), "");
  fillList(byId("batch-notes"), []);
  download.hidden = preview.hidden = true;
  status.textContent = `Reading ${file.name}…`;
  try {
    const reply = await postFile("predict/file", { summary: true }, file, byId("file"));
    if (turn === latest) show(reply, file.name);
  } catch (error) {
    if (turn !== latest) return;
    status.textContent = "";
    tell(byId("batch-problem"), error.message);
  }
});

function show(reply, name) {
  const first = reply.preview.length < reply.rows ? ` The first ${reply.preview.length} are below.` : "";
  const odd = reply.unfamiliar ? `, ${reply.unfamiliar.toLocaleString("en")} flagged as unfamiliar` : "";
  status.textContent = `${name}: ${counted(reply.rows, "answer")}${odd}.${first}`;
  fillList(byId("batch-notes"), reply.notes);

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
