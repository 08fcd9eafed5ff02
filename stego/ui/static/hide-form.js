// The form that hides: its fields as a request, and the notes beside them.

import { all, one } from "./dom.js";
import { post, postInTurn } from "./jobs.js";
import { showProblem, watch } from "./notes.js";

const { hide, attack } = document.forms;
const inputs = hide.elements;
// The room is an estimate, so only a secret that is well over it is called too large.
const ROOM_TOLERANCE = 1.25;
const NAMES = {
  cover: "the photo",
  kind: "the secret",
  text: "the secret",
  picture: "the secret",
  file: "the secret",
  key: "the key",
  survive: "what it must outlast",
  strength: "the strength",
  suffix: "the format",
  quality: "the format",
  authorship: "whether the author is kept",
  model: "the model",
};

export function currentRequest() {
  const kind = inputs.kind.value;
  const isUpload = inputs[kind].type === "file";
  const [suffix, quality] = inputs.suffix.value.split(":");
  const fields = {
    model: one("#model").value,
    kind,
    text: isUpload ? "" : inputs[kind].value,
    key: inputs.key.value,
    survive: inputs.journey.value === "own" ? inputs.survive.value : inputs.journey.value || null,
    strength: inputs.strength.value,
    suffix,
    quality: quality ? Number(quality) : null,
    authorship: inputs.authorship.checked,
  };
  return { fields, files: { cover: inputs.cover.files[0], ...(isUpload && { [kind]: inputs[kind].files[0] }) } };
}

// Names all in which the form differs from an earlier request.
export function changedSince(request) {
  const [then, now] = [request, currentRequest()].map(({ fields, files }) => ({ ...fields, ...files }));
  return [...new Set(Object.keys(NAMES).filter((name) => then[name] !== now[name]).map((name) => NAMES[name]))];
}

// Sets the fields that a remedy can change.
export function setFields({ kind, text, survive, strength, suffix, quality, authorship }) {
  const before = currentRequest().fields;
  inputs.kind.value = kind;
  if (text) inputs[kind].value = text;
  if (survive !== before.survive) {
    const isListed = all("option", inputs.journey).some((option) => option.value === survive);
    inputs.journey.value = isListed ? survive : "own";
    if (!isListed) inputs.survive.value = survive;
  }
  inputs.strength.value = strength;
  inputs.suffix.value = quality ? `${suffix}:${quality}` : suffix;
  inputs.authorship.checked = authorship;
  if (Object.entries({ strength, suffix, quality, authorship }).some(([name, value]) => before[name] !== value)) {
    one("#more").open = true;
  }
}

// The last outcomes of measuring the room, and of checking the secret.
let room = {};
let secret = {};

function showRoom() {
  const { kind } = currentRequest().fields;
  const [needed, most] = [secret.answer?.bytes, room.answer?.bytes];
  const isTooLarge = most > 0 && needed > ROOM_TOLERANCE * most;
  let text = room.answer?.text ?? (inputs.cover.files.length ? "" : "Choose a photo to see how much fits.");
  if (room.isPending) text = "Measuring how much fits…";
  if (isTooLarge) {
    const [takes, fits] = [needed, most].map((bytes) => bytes.toLocaleString("en", { maximumSignificantDigits: 2, roundingMode: "floor" }));
    text = `Your ${kind} takes about ${takes} bytes, and this photo has room for about ${fits}. Use a smaller one, or choose a gentler journey below.`;
  }
  one("#room").textContent = text;
  one("#room").classList.toggle("warning", isTooLarge || Boolean(room.answer?.is_warning));
}

const check = (job) => (request, signal) => post(job, request, signal);
const checkCover = watch(check("check-cover"), showProblem(one("#cover-problem"), inputs.cover));
const checkSteps = watch(check("check-steps"), showProblem(one("#steps-problem"), inputs.survive));
const checkEdits = watch(check("check-edits"), showProblem(one("#edits-problem"), attack.elements.spec));
const checkSecret = watch(check("check-secret"), (outcome) => {
  showProblem(one("#secret-problem"), inputs.text, inputs.mark, inputs.picture, inputs.file)((secret = outcome));
  showRoom();
});
const measureRoom = watch(
  (request, signal) => postInTurn("room", request, signal),
  (outcome) => {
    room = outcome;
    showRoom();
  },
);

// An empty field is no mistake until the user has been at it.
const edited = new WeakSet();
document.addEventListener("input", ({ target }) => edited.add(target), { capture: true });

export function refreshNotes() {
  const { fields, files } = currentRequest();
  const { model, kind, text, key, survive, strength, suffix, quality } = fields;
  const { cover, picture, file } = files;
  const hasSecret = text || picture || file || edited.has(inputs[kind]);
  const hasSteps = inputs.journey.value === "own" && (survive || edited.has(inputs.survive));
  // Only whether there is a key matters to a check, and a file need not be sent at each letter.
  const secretFields = { model, kind, text, key: key && "any", strength };

  checkCover(cover && { fields: { model, suffix, quality }, files: { cover } });
  checkSecret(hasSecret ? { fields: secretFields, files: { picture, file } } : undefined);
  checkSteps(hasSteps ? { fields: { survive } } : undefined);
  checkEdits(edited.has(attack.elements.spec) ? { fields: { spec: attack.elements.spec.value } } : undefined);

  one("#mark-hint").hidden = kind !== "mark";
  one("#room").hidden = kind === "mark" || Boolean(model);
  const roomFields = { kind: kind === "picture" ? kind : "file", survive, strength, suffix, quality };
  measureRoom(cover && !one("#room").hidden ? { fields: roomFields, files: { cover, picture } } : undefined);
  showRoom();
}
