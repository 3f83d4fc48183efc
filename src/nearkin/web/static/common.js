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
  return String(Number(Math.abs(value) < 1e4 ? value.toPrecision(6) : value.toFixed(2)));
}

/** A prediction. A quantity gets the model's decimal places, or three digits if that takes more. */
export function answerText(value) {
  const { decimals } = byId("model").dataset;
  if (decimals === undefined || value === null) return cellText(value);
  const fixed = value.toFixed(Math.min(decimals, 100));
  return String(Number(Math.abs(fixed) < 100 / 10 ** decimals ? value.toPrecision(3) : fixed));
}

/** What this tab keeps for this page across a reload. A browser may forbid it, or have no room. */
export const kept = {
  key: `nearkin ${location.pathname} ${document.title}`,
  read() {
    try {
      return JSON.parse(sessionStorage.getItem(this.key));
    } catch {
      return null;
    }
  },
  write(value) {
    try {
      sessionStorage.setItem(this.key, JSON.stringify(value));
    } catch {
      // The page works without it.
    }
  },
};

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
  const cell = (tag, content, at) => element(tag, at < numbersFrom ? "" : "number", element("span", "name", content));
  const line = (tag, cells) => element("tr", "", ...cells.map((content, at) => cell(tag, content, at)));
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
