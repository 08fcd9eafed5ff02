// The page as a whole: what all three forms share.

import { showControls } from "./controls.js";
import { all, one, point } from "./dom.js";
import { connectEdits } from "./edits.js";
import { refreshNotes } from "./hide-form.js";
import { hideJob } from "./hide.js";
import { forgetFindings } from "./reveal.js";

one("#model").addEventListener("input", () => {
  hideJob.withdraw();
  forgetFindings();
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
  refreshNotes();
}

connectEdits(document.forms.attack);
// Not on `change`: a text field fires that as the mouse goes down on a button, which could then move.
document.addEventListener("input", refresh);
addEventListener("pageshow", () => setTimeout(refresh));
refresh();
