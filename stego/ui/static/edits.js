// The steps that a photo is put through. The spec is the one state: sliders and the list show it.

import { all, one } from "./dom.js";

const percent = (share) => `${Math.round(100 * share)}%`;
const SLIDERS = {
  rotate: { atRest: 0, shown: (degrees) => `${degrees}°` },
  crop: { atRest: 1, shown: percent },
  resize: { atRest: 1, shown: percent },
  jpeg: { atRest: 100, shown: (quality) => (quality === 100 ? "no JPEG" : `${quality}`) },
};
const ORDER = ["turn", ...Object.keys(SLIDERS)];

const stepsOf = (spec) => spec.split("+").map((step) => step.trim().split(":")).filter(([kind]) => kind && kind !== "none");

function valueIn(steps, kind, atRest) {
  const value = Number(steps.find((step) => step[0] === kind)?.[1]);
  return Number.isFinite(value) ? value : atRest;
}

// Keeps every other step, and this one's place and further values.
function withValue(steps, kind, value, atRest) {
  const own = steps.findIndex((step) => step[0] === kind);
  if (own >= 0) return steps.toSpliced(own, 1, ...(value === atRest ? [] : [steps[own].toSpliced(1, 1, value)]));
  const next = steps.findIndex(([other]) => !ORDER.slice(0, ORDER.indexOf(kind)).includes(other));
  return value === atRest ? steps : steps.toSpliced(next < 0 ? steps.length : next, 0, [kind, value]);
}

// Whole quarters turn the frame too, as a photo app does. Only the rest is a tilt.
function turned(steps, degrees) {
  const whole = 90 * Math.round(degrees / 90);
  return withValue(withValue(steps, "turn", whole, 0), "rotate", degrees - whole, 0);
}

export function showEdits(form) {
  const { spec, journey } = form.elements;
  const steps = stepsOf(spec.value);
  journey.value = all("option", journey).some((option) => option.value === spec.value) ? spec.value : "own";
  for (const [name, { atRest, shown }] of Object.entries(SLIDERS)) {
    let value = valueIn(steps, name, atRest);
    if (name === "rotate") value += valueIn(steps, "turn", 0);
    if (name === "rotate" && Math.abs(value) > 180) value -= 360 * Math.sign(value);
    form.elements[name].value = value;
    form.elements[name].ariaValueText = one(`[data-value=${name}]`, form).textContent = shown(value);
  }
}

export function connectEdits(form) {
  const { spec, journey } = form.elements;
  form.addEventListener("input", ({ target }) => {
    if (target === journey) {
      if (journey.value === "own") return;
      spec.value = journey.value;
    } else if (target.type === "range") {
      const [steps, value] = [stepsOf(spec.value), target.valueAsNumber];
      const edited = target.name === "rotate" ? turned(steps, value) : withValue(steps, target.name, value, SLIDERS[target.name].atRest);
      spec.value = edited.map((step) => step.join(":")).join("+") || "none";
    }
    showEdits(form);
  });
}
