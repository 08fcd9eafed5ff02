// Showing what was revealed.

import { element, picture } from "./dom.js";
import { saves } from "./saving.js";

function copyButton(text) {
  const button = element("button", { type: "button", ariaLive: "polite" }, "Copy");
  button.addEventListener("click", () =>
    navigator.clipboard.writeText(text).then(
      () => (button.textContent = "Copied"),
      () => (button.textContent = "Select the text to copy it"),
    ),
  );
  return button;
}

export function card({ kind, text, note, download }, title = `Hidden ${kind}`) {
  const link = saves(element("a", {}, "Save"), download);
  return element(
    "figure",
    { className: "secret" },
    element("figcaption", {}, title, text && copyButton(text), link),
    kind === "picture" && picture(download.content, title),
    text && element("pre", { dir: "auto", tabIndex: 0 }, text),
    note && element("p", {}, element("bdi", {}, note)),
  );
}

export function marksOn({ preview, boxes }) {
  const frame = ({ edges: [left, top, right, bottom], label }) => {
    const box = element("div", { className: label ? "box" : "box changed" }, label && element("bdi", {}, label));
    box.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
    return box;
  };
  const photo = element("div", { className: "framed" }, picture(preview, "The photo"), ...boxes.map(frame));
  return element("figure", {}, element("figcaption", {}, "Where it was found"), photo);
}
