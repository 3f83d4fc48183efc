// Asks for the fewest changes to the form that give another answer, and offers to apply them.

import { byId, post, tell } from "./common.js";

/** `row()` gives the form's values by column, and `apply(changes)` puts new ones into it. */
export function offerWhatIf(form, row, apply) {
  const card = byId("what-if");
  let latest = 0;
  let changes = {};

  function show({ text = "", problem = "", found = {} } = {}) {
    latest += 1;
    changes = found;
    byId("changes").textContent = text;
    tell(byId("what-if-problem"), problem);
    byId("apply").hidden = !Object.keys(changes).length;
  }

  // The boxes bear the names of the form's fields, so they enter the page only when asked for.
  const boxes = byId("fixed").querySelector("template");
  byId("fixed").addEventListener("toggle", () => boxes.replaceWith(boxes.content), { once: true });

  card.addEventListener("submit", async (event) => {
    event.preventDefault();
    show({ text: "Working…" });
    const turn = latest;
    const fixed = [...card.querySelectorAll("input:checked")].map((box) => JSON.parse(box.value));
    const question = { target: JSON.parse(byId("wanted").value), fixed };
    try {
      const reply = await post("predict", JSON.stringify({ rows: [row()], what_if: question }));
      const result = reply.predictions[0].what_if;
      if (turn === latest) show({ text: result.text, found: result.changes });
    } catch (error) {
      if (turn === latest) show({ problem: error.message });
    }
    if (turn + 1 === latest) card.scrollIntoView({ block: "nearest" });
  });

  byId("apply").firstElementChild.addEventListener("click", () => {
    apply(changes);
    show({ text: `Changed in the form: ${Object.keys(changes).join(", ")}.` });
  });

  // What was found holds for one row and one question only.
  for (const kind of ["input", "reset"]) form.addEventListener(kind, () => show());
  card.addEventListener("input", () => show());
}
