// The form of a table model. Once it has answered, it answers again at each change.

import "./batch.js";
import { clear, coverage, explain, markOutdated, present } from "./answer.js";
import { byId, counted, kept, post } from "./common.js";

const form = byId("row");
const fields = [...form.querySelectorAll("[data-column]")];
const columns = fields.map((field) => JSON.parse(field.dataset.column));
// The last question that was sent, if any was since the form was cleared.
let asked = "";

const entries = () => fields.map((field, at) => [columns[at], field.value]);
const question = () => JSON.stringify({ rows: [Object.fromEntries(entries())], explain, coverage });
const remember = () => kept.write({ entries: entries(), asked: Boolean(asked) });

async function ask() {
  asked = question();
  remember();
  const empty = fields.filter((field) => !field.value.trim()).length;
  const notes = empty ? [`${counted(empty, "empty field")} counted as not known.`] : [];
  const request = post("predict", asked);
  markBlamed(await present(request, { columns, notes }));
}

function markBlamed(problem) {
  fields.forEach((field, at) => {
    field.ariaInvalid = problem.includes(`column "${columns[at]}"`) ? "true" : null;
  });
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  await ask();
  byId("result").scrollIntoView({ block: "nearest" });
});

form.addEventListener("input", () => {
  remember();
  if (asked) markOutdated(asked === question() ? "" : "Press Predict to update");
});

form.addEventListener("change", () => asked && ask());

form.addEventListener("reset", () => {
  asked = "";
  kept.write(null);
  markBlamed("");
  clear();
});

byId("typical")?.addEventListener("click", () => {
  for (const field of fields) field.value ||= field.dataset.typical;
  ask();
});

const before = kept.read();
if (before?.entries) {
  const values = new Map(before.entries);
  fields.forEach((field, at) => (field.value = values.get(columns[at]) ?? ""));
  if (before.asked) ask();
}
