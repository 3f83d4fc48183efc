// Small tools for the page. Text from a model or a file only ever enters it as text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function cellText(value) {
  if (value === null) return "–";
  if (typeof value !== "number" || Number.isInteger(value)) return String(value);
  return String(Math.abs(value) < 1e5 ? Number(value.toPrecision(6)) : Math.round(value));
}

/** A probability that is not rounded into a certainty. */
export function percent(chance) {
  if (chance >= 0.995 && chance < 1) return "over 99%";
  return chance > 0 && chance < 0.005 ? "under 1%" : `${Math.round(100 * chance)}%`;
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** A table of texts or nodes, with the columns from `numbersFrom` on set to the right. */
export function table(names, rows, numbersFrom) {
  const line = (tag, cells) =>
    element("tr", "", ...cells.map((c, at) => element(tag, at < numbersFrom ? "" : "number", c)));
  const body = element("tbody", "", ...rows.map((cells) => line("td", cells)));
  return element("table", "", element("thead", "", line("th", names)), body);
}

export function fillList(list, lines) {
  list.replaceChildren(...lines.map((line) => element("li", "", line)));
}

/** Show the text in a notice, or hide the notice if there is none. */
export function tell(notice, text) {
  notice.textContent = text;
  notice.hidden = !text;
}

/** The server's reply. A refusal is thrown, with the server's own words and its `options`. */
export async function post(path, body) {
  let response;
  try {
    response = await fetch(path, { method: "POST", body });
  } catch {
    throw new Error("The server cannot be reached. Is nearkin serve still running?");
  }
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  const detail = reply?.detail ?? `The server failed, with status ${response.status}.`;
  throw Object.assign(new Error(detail), { options: reply?.options });
}

/** Post a file chosen with `input`, unless it is past the limit that the input states. */
export async function postFile(path, query, file, input) {
  const { limit } = input.dataset;
  if (file.size > limit * 2 ** 20) throw new Error(`${file.name} is over the limit of ${limit} MB.`);
  return post(`${path}?${new URLSearchParams({ ...query, name: file.name })}`, file);
}

/** Call `take` with each file that is chosen with `input` or dropped on `target`. */
export function onFile(input, target, take) {
  input.addEventListener("change", () => {
    if (input.files.length) take(input.files[0]);
    input.value = ""; // So that the same file can be chosen again.
  });
  target.addEventListener("dragover", (event) => {
    event.preventDefault();
    target.classList.add("over");
  });
  target.addEventListener("dragleave", () => target.classList.remove("over"));
  target.addEventListener("drop", (event) => {
    event.preventDefault();
    target.classList.remove("over");
    if (event.dataTransfer.files.length) take(event.dataTransfer.files[0]);
  });
}
