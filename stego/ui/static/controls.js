// All that shows follows from the controls, which a browser may restore without an event.

import { all, one } from "./dom.js";
import { showEdits } from "./edits.js";

const { hide, attack } = document.forms;

// A space at either end is easily pasted along, and cannot be seen.
function keyHint(key) {
  const place = /\s$/.test(key) ? "ends" : /^\s/.test(key) ? "starts" : "";
  return place && `This key ${place} with a space, which counts as part of it. Remove the space unless it is meant.`;
}

export function showControls() {
  for (const { name, value } of all("[type=radio]:checked")) {
    for (const node of all(`[data-${name}]`)) node.hidden = node.dataset[name] !== value;
  }
  one("#own-steps").hidden = hide.elements.journey.value !== "own";
  for (const zone of all(".drop")) {
    one("bdi", zone).textContent = [...one("input", zone).files].map((file) => file.name).join(", ");
  }
  for (const key of all("[name=key]")) {
    const [place, hint] = [one(`#${key.id}-space`), keyHint(key.value)];
    // A screen reader would say it again at each change.
    if (place.textContent !== hint) place.textContent = hint;
  }
  if (document.activeElement !== attack.elements.journey) showEdits(attack);
}
