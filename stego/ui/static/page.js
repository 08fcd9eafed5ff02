// The three forms: hiding, trying what the result outlasts, and revealing.

import { all, blobOf, element, fill, one, picture, point, present } from "./dom.js";
import { connectEdits, showEdits } from "./edits.js";
import { card, cards, marksOn, remarkItems } from "./findings.js";
import { advice, onSubmit, post } from "./jobs.js";

const { hide, attack, reveal } = document.forms;
const TYPING_PAUSE_MS = 800;
const noFindings = one("#revealed .blank");

// What the photo on show was made from.
let made;

// All that shows follows from the controls, which a browser may restore without an event.
function showControls() {
  for (const { name, value } of all("[type=radio]:checked")) {
    for (const node of all(`[data-${name}]`)) node.hidden = node.dataset[name] !== value;
  }
  one("#own-steps").hidden = hide.elements.journey.value !== "own";
  one("#room").hidden = !["text", "file"].includes(hide.elements.kind.value) || Boolean(one("#model").value);
  for (const zone of all(".drop")) {
    one("bdi", zone).textContent = [...one("input", zone).files].map((file) => file.name).join(", ");
  }
  showEdits(attack);
}

function survive() {
  const { journey, survive } = hide.elements;
  return journey.value === "own" ? survive.value : journey.value;
}

let measuring, measured;
async function showRoom() {
  const [[cover], room] = [hide.elements.cover.files, one("#room")];
  const fields = { strength: hide.elements.strength.value, survive: survive() };
  if (room.hidden || (measured?.cover === cover && measured?.fields === JSON.stringify(fields))) return;
  measuring?.abort();
  measured = { cover, fields: JSON.stringify(fields) };
  room.textContent = cover ? "Measuring how much fits…" : "";
  if (!cover) return;
  const { signal } = (measuring = new AbortController());
  // Hiding says what is wrong with a photo.
  const answer = await post("room", fields, { cover }, signal).catch(() => ({ room: "" }));
  if (!signal.aborted) room.textContent = answer.room;
}

function clearMade() {
  [one("#made").hidden, one("#blank").hidden, made] = [true, false, undefined];
  URL.revokeObjectURL(one("#download").href);
  one("#download").removeAttribute("href");
  withdrawAttack();
}

const withdrawMade = onSubmit(hide, clearMade, async (inputs, signal) => {
  const kind = inputs.kind.value;
  const isUpload = inputs[kind].type === "file";
  const secret = { kind, key: inputs.key.value, text: isUpload ? "" : inputs[kind].value, strength: inputs.strength.value };
  const files = isUpload ? { [kind]: inputs[kind].files[0] } : {};
  const [suffix, quality] = inputs.suffix.value.split(":");
  const choices = { survive: survive(), suffix, quality, authorship: inputs.authorship.checked };
  const answer = await post("hide", { ...secret, ...choices }, { ...files, cover: inputs.cover.files[0] }, signal);

  const container = new File([blobOf(answer.download.content)], answer.download.name, { type: "application/octet-stream" });
  made = { fields: { ...secret, model: answer.model }, files: { ...files, container } };
  point(one("#download"), "href", container).download = container.name;
  for (const image of all("#viewer img")) point(image, "src", blobOf(answer.pictures[image.dataset.shown], "image/png"));
  const figure = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  fill(one("#figures"), ...answer.figures.map(figure));
  fill(one("#verdicts"), ...answer.verdicts.map((text) => element("li", {}, text)));
  fill(one("#made .remarks"), ...remarkItems(answer.remarks));
  fill(one("#received"), ...(answer.received ?? []).map((each) => card(each, "What the receiver will get")));
  one("#size").textContent = answer.size;
  one("[name=shown][value=container]").checked = true;
  showControls();
  [one("#made").hidden, one("#blank").hidden] = [false, true];
  return () => present(one("#made h2"), one("#made section"));
});

const withdrawAttack = onSubmit(attack, () => fill(one("#attacked")), async (inputs, signal) => {
  const answer = await post("attack", { ...made.fields, spec: inputs.spec.value.trim() }, made.files, signal);
  const heading = element("h3", { tabIndex: -1 }, answer.came_back ? "Came back" : "Lost");
  const verdict = element("div", { className: `verdict ${answer.came_back ? "good" : "bad"}` }, heading, ...advice(answer));
  const attacked = element("figure", {}, element("figcaption", {}, "The photo afterwards"), picture(answer.attacked, ""));
  fill(one("#attacked"), verdict, attacked, ...cards(answer.found));
  return () => present(heading);
});

function photoSection(name, answer) {
  const heading = element("h2", { tabIndex: -1 }, element("bdi", {}, name), answer.verdict && `: ${answer.verdict}`);
  const results = element("div", { className: "results" }, ...cards(answer.found), answer.boxes && marksOn(answer));
  const remarks = element("ul", { className: "remarks" }, ...remarkItems(answer.remarks));
  return element("section", { className: answer.verdict ? "bad" : "" }, heading, results, remarks);
}

const withdrawFindings = onSubmit(reveal, () => fill(one("#revealed"), noFindings), async (inputs, signal) => {
  const [photos, isTyping] = [[...inputs.photo.files], wasTyping];
  if (!photos.length) throw new Error("Choose a photo first.");
  fill(one("#revealed"));
  for (const photo of photos) {
    // One bad file must not cost the others.
    const answer = await post("reveal", { key: inputs.key.value }, { photo }, signal).catch((failure) => {
      signal.throwIfAborted();
      return { verdict: "Not read", found: [], remarks: [{ text: failure.message }] };
    });
    one("#revealed").append(photoSection(photo.name, answer));
  }
  return () => isTyping || present(one("#revealed h2"));
});

// Choosing photos starts a reveal, and so does a key once the typing pauses.
let typing, wasTyping;
function revealAfterTyping() {
  wasTyping = true;
  reveal.requestSubmit();
  wasTyping = false;
}
reveal.addEventListener("submit", () => clearTimeout(typing));
reveal.elements.key.addEventListener("input", () => {
  clearTimeout(typing);
  if (reveal.elements.photo.files.length) typing = setTimeout(revealAfterTyping, TYPING_PAUSE_MS);
});

addEventListener("remedy", ({ detail: { control, value } }) => {
  const inputs = hide.elements;
  if (control === "survive") {
    inputs.journey.value = value;
    if (!inputs.journey.value) [inputs.journey.value, inputs.survive.value] = ["own", value];
  } else if (control === "authorship") {
    inputs.authorship.checked = true;
  } else {
    if (control === "kind") inputs[value].value = inputs.text.value;
    inputs[control].value = value;
  }
  if (inputs[control].closest?.("details")) one("details", hide).open = true;
  showControls();
  one(".primary", hide).focus();
  hide.requestSubmit();
  showRoom();
});

one("#model").addEventListener("input", () => {
  withdrawMade();
  withdrawFindings();
});

one("#viewer").addEventListener("click", () => {
  const other = one("[name=shown]:checked").value === "container" ? "cover" : "container";
  one(`[name=shown][value=${other}]`).click();
});

for (const button of all(".show-key")) {
  button.addEventListener("click", () => {
    const [input, shows] = [one("input", button.parentElement), button.ariaPressed !== "true"];
    [input.type, button.ariaPressed] = [shows ? "text" : "password", String(shows)];
  });
}

for (const zone of all(".drop")) {
  const [input, image] = ["input", "img"].map((x) => one(x, zone));
  image.addEventListener("load", () => (image.hidden = false));
  input.addEventListener("change", () => {
    const [file] = input.files;
    image.hidden = true;
    if (file?.type.startsWith("image/")) point(image, "src", file);
    if (file && input.form === reveal) reveal.requestSubmit();
  });
}

// A file that misses its zone would replace the page.
for (const type of ["dragover", "drop"]) {
  document.addEventListener(type, (event) => {
    if (event.target.type !== "file" && event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}

function refresh() {
  showControls();
  showRoom();
}

connectEdits(attack);
document.addEventListener("change", ({ target }) => target.form === attack || refresh());
addEventListener("pageshow", () => setTimeout(refresh));
refresh();
