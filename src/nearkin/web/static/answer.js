// Shows one answer: the prediction, its probabilities and its neighbours.

import { answerText, byId, cellText, counted, element, fillList, percent, table, tell } from "./common.js";

const SHOWN_CLASSES = 5;
const SHOWN_ROWS = 10;
const SHOWN_PICTURES = 6;
const SHOWN_DIGITS = 6;
const SHOWN_COLUMNS = 30;
const SHOWN_LETTERS = 240;
// A reply that is quicker than this needs no sign of waiting, which would only flicker.
const QUICK_MS = 250;
const COVERAGE = 0.9;

const model = byId("model").dataset;
export const explain = "neighbours" in model;
// A quantity is shown with its range.
export const coverage = "decimals" in model ? COVERAGE : null;
const texts = [...document.querySelectorAll("[data-kind=text]")].map((one) => JSON.parse(one.dataset.column));

let latest = 0;

/**
 * Show the reply that `request` promises, unless a newer request or a clearing has overtaken it.
 * Resolves to the message of a refusal that was shown. `shown` is called with an answer that was.
 */
export async function present(request, { columns = [], notes = [], shown } = {}) {
  const turn = ++latest;
  const timer = setTimeout(() => turn === latest && markOutdated("Working…"), QUICK_MS);
  try {
    const reply = await request;
    if (turn === latest) {
      show(reply.predictions[0], columns, notesOn(reply, notes));
      shown?.(reply.predictions[0]);
    }
  } catch (error) {
    if (turn === latest) {
      clear(error.message.replace(/^Row 1: (.)/, (_, first) => first.toUpperCase()));
      return error.message;
    }
  } finally {
    clearTimeout(timer);
  }
  return "";
}

/** Fade the answer on show and say why, or with no reason make it stand again. */
export function markOutdated(reason) {
  byId("progress").textContent = reason;
  document.body.classList.toggle("outdated", Boolean(reason));
  if (reason) glance(reason);
}

/** Repeat the answer in one line under the pad, as a phone has no room for both in full. */
function glance(...content) {
  byId("glance")?.replaceChildren(...content);
}

/** An explanation's own notes say more than the plain ones, which serve where there is none. */
function notesOn(reply, plain) {
  const own = reply.predictions[0].notes ?? [];
  return own.length ? own : [...plain, ...reply.notes];
}

export function clear(problem = "") {
  latest += 1;
  markOutdated("");
  glance(problem && element("span", "alert", problem));
  tell(byId("problem"), problem);
  byId("waiting").hidden = Boolean(problem);
  byId("answer").hidden = byId("neighbours").hidden = true;
}

function show(answer, columns, notes) {
  const chances = Object.entries(answer.probabilities).sort((a, b) => b[1] - a[1]);
  const blank = !chances.length && answer.prediction === "blank";
  const headline = className(answer) ?? answerText(answer.prediction);
  markOutdated("");
  tell(byId("problem"), "");
  byId("waiting").hidden = true;
  byId("answer").hidden = false;
  byId("prediction").textContent = headline;
  byId("prediction").classList.toggle("wordy", headline.length > 16);
  byId("confidence").textContent = blank ? "No writing was found." : confidence(answer);
  byId("unfamiliar").hidden = !answer.unfamiliar || blank;
  const doubt = byId("unfamiliar").hidden ? "" : element("span", "tag other", "unfamiliar");
  const brief = answer.parts && headline.length > 16 ? counted(answer.parts.length, "digit") : headline;
  glance(element("strong", "", brief), ` ${byId("confidence").textContent} `, doubt);
  tell(byId("reason"), blank ? "" : (answer.reason ?? ""));
  byId("probabilities").replaceChildren(...bars(answer, chances));
  const parts = answer.parts ? leastSure(answer.parts) : [answer];
  const some = parts.length < answer.parts?.length;
  const choice = some ? [`The bars are for the ${parts.length} least sure of the ${answer.parts.length} digits.`] : [];
  fillList(byId("notes"), [...choice, ...likeness(answer), ...notes]);

  byId("neighbours").hidden = !parts[0].neighbours?.length;
  if (byId("neighbours").hidden) return;
  if (answer.values) showRows(answer, columns);
  else showPictures(parts);
}

/** The few digits most worth a look, in reading order. Each has a `name` that tells its place. */
function leastSure(parts) {
  const named = parts.map((part, at) => {
    const place = at + 1 - parts.findIndex((other) => other.line === part.line);
    const line = parts.at(-1).line > 1 ? `line ${part.line}, ` : "";
    return { ...part, name: `${part.prediction} (${line}digit ${place})` };
  });
  const chosen = [...named].sort((a, b) => a.confidence - b.confidence).slice(0, SHOWN_DIGITS);
  return named.filter((part) => chosen.includes(part));
}

/** The key of the answer among its probabilities. Under costs, it need not be the likeliest. */
function className({ prediction, probabilities }) {
  const same = {
    number: (name) => Number(name) === prediction,
    boolean: (name) => name.toLowerCase() === String(prediction),
    string: (name) => name === prediction,
  };
  return Object.keys(probabilities).find(same[typeof prediction]);
}

function confidence(answer) {
  if (typeof answer.confidence === "number") return `${percent(answer.confidence)} likely`;
  const name = className(answer);
  if (name !== undefined) return `${percent(answer.probabilities[name])} likely`;
  if (!answer.interval) return "read one digit at a time";
  if (answer.interval.includes(null)) return "with too few training rows to give a range";
  return `${percent(COVERAGE)} range: ${answer.interval.map(answerText).join(" to ")}`;
}

function likeness({ near_in: near = [], far_in: far = [] }) {
  const names = (list) => new Intl.ListFormat("en-GB").format(list);
  return [
    near.length && `The neighbours are most like this case in ${names(near)}.`,
    far.length && `They differ from it most in ${names(far)}.`,
  ].filter(Boolean);
}

/** A bar for each likely class or, in a longer number, for its least sure digits. */
function bars(answer, chances) {
  const chosen = className(answer);
  const likely = (p, at) => chances.length <= 3 || at === 0 || (at < SHOWN_CLASSES && p >= 0.005);
  let shown = chances.filter(([name, p], at) => name === chosen || likely(p, at));
  const rest = chances.filter((one) => !shown.includes(one));
  const together = rest.reduce((sum, [, p]) => sum + p, 0);
  shown.push(...(rest.length > 1 ? [[`${rest.length} others`, together]] : rest));
  if (answer.parts) shown = leastSure(answer.parts).map((part) => [part.name, part.confidence]);
  return shown.flatMap(([name, chance]) => {
    const filled = element("span", "");
    filled.style.width = `${100 * chance}%`;
    const bar = element("span", name === chosen || answer.parts ? "bar" : "bar quiet", filled);
    return [element("span", "", name), bar, element("span", "number", percent(chance))];
  });
}

/** A neighbour's label, marked if it is not the answer. */
function vote(neighbour, answer) {
  const text = cellText(neighbour.label);
  if (!Object.keys(answer.probabilities).length) return text;
  return element("span", neighbour.label === answer.prediction ? "tag" : "tag other", text);
}

/** A row as wide as the table, with the start of each text and the words that they share. */
function textRow({ values, words = [] }, width) {
  const lines = texts.map((name) => {
    const letters = [...cellText(values[name])];
    const start = letters.slice(0, SHOWN_LETTERS).join("") + (letters.length > SHOWN_LETTERS ? "…" : "");
    return Object.assign(element("p", "", texts.length > 1 ? `${name}: ${start}` : start), { dir: "auto" });
  });
  if (words.length) lines.push(element("p", "muted", `Shared words: ${words.join(", ")}`));
  return element("tr", "text", Object.assign(element("td", "", element("div", "", ...lines)), { colSpan: width }));
}

function showRows(answer, all) {
  const columns = all.filter((name) => !texts.includes(name));
  const ranked = [...new Set([...answer.near_in, ...answer.far_in, ...columns])].filter((name) => !texts.includes(name));
  const names = columns.length > SHOWN_COLUMNS ? ranked.slice(0, SHOWN_COLUMNS) : columns;
  const cells = (values) => names.map((name) => cellText(values[name]));
  const shown = answer.neighbours.slice(0, SHOWN_ROWS);
  const rows = shown.map((one) => [
    cellText(one.id),
    vote(one, answer),
    one.share < 0.0005 ? "<0.1%" : `${(100 * one.share).toFixed(1)}%`,
    one.distance.toPrecision(3),
    ...cells(one.values),
  ]);
  const own = ["yours", "", "", "", ...cells(answer.values)];
  const made = table(["Row", model.label, "Vote", "Distance", ...names], [own, ...rows], 2);
  const [first, ...others] = made.tBodies[0].rows;
  first.className = "own";
  if (texts.length) others.forEach((row, at) => row.after(textRow(shown[at], own.length)));
  byId("voters").replaceChildren(made);
  byId("voters-note").textContent = [
    tally(shown.length, answer.voters, "row"),
    names.length < columns.length ? `${names.length} of ${columns.length} columns are shown.` : "",
  ].join(" ");
}

function showPictures(parts) {
  const strips = parts.map((part) => {
    const tiles = part.neighbours.slice(0, SHOWN_PICTURES).map((one) => {
      const picture = Object.assign(new Image(), { src: one.picture, alt: `Picture ${one.id}` });
      const share = element("span", "muted", percent(one.share));
      return Object.assign(element("li", "tile", picture, vote(one, part), share), { title: one.id });
    });
    return element("ul", "tiles", ...tiles);
  });
  const heading = ({ name }) => (name ? [element("p", "small", name)] : []);
  byId("voters").replaceChildren(...parts.flatMap((part, at) => [...heading(part), strips[at]]));
  byId("voters-note").textContent =
    parts.length > 1
      ? "Under each picture are its label and its share of the vote."
      : tally(strips[0].children.length, parts[0].voters, "picture");
}

function tally(shown, voters, noun) {
  const all = counted(voters, `training ${noun}`);
  return shown < voters ? `The nearest ${shown} of the ${all} that voted.` : `The ${all} that voted.`;
}
