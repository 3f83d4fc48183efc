// The form of a table model. Once it has answered, it answers again at each change.

import "./batch.js";
import { clear, explain, present } from "./answer.js";
import { byId, counted, post } from "./common.js";

const form = byId("row");
const fields = [...form.querySelectorAll("[data-column]")];
const columns = fields.map((field) => JSON.parse(field.dataset.column));
let asked = false;

async function ask() {
  asked = true;
  const row = Object.fromEntries(fields.map((field, at) => [columns[at], field.value]));
  const empty = fields.filter((field) => !field.value.trim()).length;
  const notes = empty ? [`${counted(empty, "empty field")} counted as not known.`] : [];
  const request = post("predict", JSON.stringify({ rows: [row], explain }));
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

form.addEventListener("change", () => asked && ask());

form.addEventListener("reset", () => {
  asked = false;
  markBlamed("");
  clear();
});

byId("typical")?.addEventListener("click", () => {
  for (const field of fields) field.value ||= field.dataset.typical;
  ask();
});
