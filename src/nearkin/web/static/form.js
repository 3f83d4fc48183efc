// The form of a table model. Once it has answered, it answers again at each change.

import "./batch.js";
import { clear, coverage, explain, markOutdated, present } from "./answer.js";
import { byId, counted, kept, post } from "./common.js";
import { offerWhatIf } from "./what_if.js";

const form = byId("row");
const fields = [...form.querySelectorAll("[data-column]")];
const columns = fields.map((field) => JSON.parse(field.dataset.column));
// The last question that was sent, if any was since the form was cleared.
let asked = "";

const entries = () => fields.map((field, at) => [columns[at], field.value]);
const row = () => Object.fromEntries(entries());
const question = () => JSON.stringify({ rows: [row()], explain, coverage });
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

async function askAndShow() {
  await ask();
  byId("result").scrollIntoView({ block: "nearest" });
}

/** Put these values into their fields. A number is written with its column's decimal mark. */
function apply(changes) {
  for (const [name, value] of Object.entries(changes)) {
    const field = fields[columns.indexOf(name)];
    field.value = typeof value === "number" ? String(value).replace(".", field.dataset.mark) : value;
  }
  askAndShow();
}

if (byId("what-if")) offerWhatIf(form, row, apply);

form.addEventListener("submit", (event) => {
  event.preventDefault();
  askAndShow();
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
  form.dispatchEvent(new Event("input"));
  ask();
});

const before = kept.read();
if (before?.entries) {
  const values = new Map(before.entries);
  fields.forEach((field, at) => (field.value = values.get(columns[at]) ?? ""));
  if (before.asked) ask();
}
