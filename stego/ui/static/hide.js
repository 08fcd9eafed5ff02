// Hiding, and trying what the result outlasts.

import { advice, remarkItems } from "./advice.js";
import { showControls } from "./controls.js";
import { all, blobOf, element, fill, one, picture, point, present } from "./dom.js";
import { card } from "./findings.js";
import { changedSince, currentRequest, refreshNotes, setFields } from "./hide-form.js";
import { FormJob, postInTurn } from "./jobs.js";
import { offered } from "./remedies.js";
import { saves } from "./saving.js";

const { hide, attack } = document.forms;

// The last good result: its request, and its answer.
let made;

function clearMade() {
  one("#made").hidden = true;
  one("#blank").hidden = false;
  URL.revokeObjectURL(one("#download").href);
  one("#download").removeAttribute("href");
  attackJob.withdraw();
}

// Without a signal, no remedy is tried.
function showMade(signal) {
  const { request, answer } = made;
  const changed = changedSince(request);
  const offer = (remedies) => signal && offered(remedies, request, signal, adopt);
  one("#made").classList.toggle("earlier", changed.length > 0);
  one("#made h2").textContent = changed.length ? "Your last good result" : "Hidden";
  one("#earlier").textContent = changed.length ? `It was made before you changed ${new Intl.ListFormat("en-GB").format(changed)}.` : "";
  saves(one("#download"), answer.download, 2).textContent = changed.length ? "Download the earlier photo" : "Download the photo";
  for (const image of all("#viewer img")) point(image, "src", blobOf(answer.pictures[image.dataset.shown], "image/png"));
  const figure = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  fill(one("#figures"), ...answer.figures.map(figure));
  fill(one("#verdicts"), ...answer.verdicts.map((text) => element("li", {}, text)));
  fill(one("#made .remarks"), ...remarkItems(answer.remarks, offer));
  fill(one("#received"), ...answer.received.map((each) => card(each, "What the receiver will get")));
  one("#size").textContent = answer.size;
  one("[name=shown][value=container]").checked = true;
  showControls();
  one("#made").hidden = false;
  one("#blank").hidden = true;
}

function presentNew(request, answer, signal) {
  made = { request, answer };
  showMade(signal);
  present(one("#made h2"), one("#made section"));
}

// Takes a remedy's result, and sets the form to what made it.
function adopt(request, answer) {
  setFields(request.fields);
  showControls();
  refreshNotes();
  presentNew(request, answer, hideJob.withdraw());
}

export const hideJob = new FormJob(hide, {
  clear: clearMade,
  fallBack: () => made && showMade(),
  offer: (remedies, signal) => offered(remedies, currentRequest(), signal, adopt),
  async work(signal) {
    const request = currentRequest();
    const answer = await postInTurn("hide", request, signal);
    return () => presentNew(request, answer, signal);
  },
});

const attackJob = new FormJob(attack, {
  clear: () => fill(one("#attacked")),
  async work(signal) {
    const { request, answer: hidden } = made;
    const fields = { ...request.fields, model: hidden.model, must_outlast: hidden.outlasts, spec: attack.elements.spec.value };
    const container = new File([blobOf(hidden.download.content)], hidden.download.name);
    const answer = await postInTurn("attack", { fields, files: { ...request.files, cover: undefined, container } }, signal);
    return () => {
      const heading = element("h3", { tabIndex: -1 }, answer.came_back ? "Came back" : "Lost");
      const said = advice(answer, (remedies) => offered(remedies, request, signal, adopt));
      const verdict = element("div", { className: `verdict ${answer.came_back ? "good" : "bad"}` }, heading, ...said);
      const attacked = element("figure", {}, element("figcaption", {}, "The photo afterwards"), picture(answer.attacked, ""));
      fill(one("#attacked"), verdict, attacked, ...answer.found.map((each) => card(each)));
      present(heading);
    };
  },
});

one("#viewer").addEventListener("click", () => {
  const other = one("[name=shown]:checked").value === "container" ? "cover" : "container";
  one(`[name=shown][value=${other}]`).click();
});
