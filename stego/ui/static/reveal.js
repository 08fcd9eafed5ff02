// Revealing what several photos hold.

import { remarkItems } from "./advice.js";
import { all, element, fill, one, present } from "./dom.js";
import { card, marksOn } from "./findings.js";
import { about, FormJob, postInTurn, Problem } from "./jobs.js";

const { reveal } = document.forms;
const inputs = reveal.elements;
const TYPING_PAUSE_MS = 800;
const noFindings = one("#revealed .blank");
const NOTHING = { found: [], remarks: [], problems: [] };

// What each photo holds without a key. That stays true, and on show, whatever key is typed.
let unkeyed = new WeakMap();

function results(answer) {
  return element("div", { className: "results" }, ...answer.found.map((each) => card(each)), answer.boxes && marksOn(answer));
}

function verdictOf(answer, hasAny) {
  if (answer.isUnread) return "Not read";
  if (answer.problems.some(({ problem }) => problem === "COPIED")) return "Copied mark";
  return hasAny ? "" : "Nothing found";
}

// `answer` is for the key that is typed, if any. With a key, `open` is what was found without it.
function photoSection(photo, answer, open = NOTHING) {
  const isOpen = open.found.length > 0;
  const verdict = verdictOf(answer, isOpen || answer.found.length > 0);
  // That the key opens nothing is no problem where it is not needed.
  const isExplained = ({ problem }) => isOpen && !open.problems.length && ["NOTHING_WITH_KEY", "WRONG_KEY"].includes(problem);
  const remarks = [...answer.problems.filter((each) => !isExplained(each)), ...answer.remarks];
  return element(
    "section",
    { className: verdict ? "bad" : "" },
    element("h2", { tabIndex: -1 }, element("bdi", {}, photo.name), verdict && `: ${verdict}`),
    results(answer),
    isOpen && element("p", { className: "unkeyed" }, element("b", {}, "Not made with this key."), " This was hidden without a key, so anyone could have put it there."),
    isOpen && results(open),
    element("ul", { className: "remarks" }, ...remarkItems(remarks)),
  );
}

const hasUnkeyed = (photo) => unkeyed.get(photo)?.found.length > 0;

function showKnown() {
  const section = (photo) => (inputs.key.value ? photoSection(photo, NOTHING, unkeyed.get(photo)) : photoSection(photo, unkeyed.get(photo)));
  const known = [...inputs.photo.files].filter(hasUnkeyed).map(section);
  fill(one("#revealed"), ...(known.length ? known : [noFindings]));
}

async function sectionFor(photo, key, signal) {
  const read = (key) => postInTurn("reveal", { fields: { key }, files: { photo } }, signal);
  try {
    const keyed = key ? await read(key) : undefined;
    if (!keyed?.found.length && !unkeyed.has(photo)) unkeyed.set(photo, await read(""));
    return keyed ? photoSection(photo, keyed, unkeyed.get(photo)) : photoSection(photo, unkeyed.get(photo));
  } catch (failure) {
    signal.throwIfAborted();
    // One bad file must not cost the others.
    return photoSection(photo, { ...NOTHING, isUnread: true, problems: [about(failure)] }, unkeyed.get(photo));
  }
}

let typing, wasTyping;

const revealJob = new FormJob(reveal, {
  clear: showKnown,
  async work(signal, report) {
    const [photos, isTyping] = [[...inputs.photo.files], wasTyping];
    if (!photos.length) throw new Problem({ text: document.body.dataset.noPhoto });
    noFindings.remove();
    // The sections that are on show already, in the photos' order. Each is replaced in its turn.
    const known = all("#revealed section");
    for (const [number, photo] of photos.entries()) {
      if (photos.length > 1) report(`in photo ${number + 1} of ${photos.length}`);
      const earlier = hasUnkeyed(photo) && known.shift();
      const section = await sectionFor(photo, inputs.key.value, signal);
      one("#revealed").insertBefore(section, known[0] ?? null);
      if (earlier) {
        fill(earlier);
        earlier.remove();
      }
    }
    return () => isTyping || present(one("#revealed h2"));
  },
});

// For another model, which may find other secrets.
export function forgetFindings() {
  unkeyed = new WeakMap();
  revealJob.withdraw();
}

// Choosing photos starts a reveal, and so does a key once the typing pauses.
function revealAfterTyping() {
  wasTyping = true;
  reveal.requestSubmit();
  wasTyping = false;
}
reveal.addEventListener("submit", () => clearTimeout(typing));
inputs.photo.addEventListener("change", () => inputs.photo.files.length && reveal.requestSubmit());
inputs.key.addEventListener("input", () => {
  clearTimeout(typing);
  if (inputs.photo.files.length) typing = setTimeout(revealAfterTyping, TYPING_PAUSE_MS);
});
