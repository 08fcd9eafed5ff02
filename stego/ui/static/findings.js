// Showing what was revealed.

import { blobOf, element, picture, point } from "./dom.js";
import { advice } from "./jobs.js";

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
  const link = point(element("a", { download: download.name }, "Save"), "href", blobOf(download.content));
  return element(
    "figure",
    { className: "secret" },
    element("figcaption", {}, title, text && copyButton(text), link),
    kind === "picture" && picture(download.content, title),
    text && element("pre", { dir: "auto", tabIndex: 0 }, text),
    note && element("p", {}, element("bdi", {}, note)),
  );
}

export const cards = (found) => found.map((each) => card(each));
export const remarkItems = (remarks) => remarks.map((each) => element("li", {}, ...advice(each)));

export function marksOn({ preview, boxes }) {
  const frame = ({ edges: [left, top, right, bottom], label }) => {
    const box = element("div", { className: label ? "box" : "box changed" }, label && element("bdi", {}, label));
    box.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
    return box;
  };
  const photo = element("div", { className: "framed" }, picture(preview, "The photo"), ...boxes.map(frame));
  return element("figure", {}, element("figcaption", {}, "Where it was found"), photo);
}
