// Sending a form, and showing its progress and its error.

import { element, fill, one, present } from "./dom.js";

export async function post(job, fields, files, signal) {
  const body = new FormData();
  const names = {};
  for (const [field, file] of Object.entries(files)) {
    if (file) {
      body.append(field, file, field);
      names[field] = file.name;
    }
  }
  body.append("form", JSON.stringify({ model: one("#model").value, names, ...fields }));
  const response = await fetch(`/${job}`, { method: "POST", body, signal }).catch(() => {
    throw new Error("There is no answer. Is stego ui still running, and is the file still where it was?");
  });
  const answer = await response.json();
  signal.throwIfAborted();
  if (!response.ok) throw Object.assign(new Error(answer.error), { buttons: answer.buttons });
  return answer;
}

// Each button names a control of the form that hides, and its new value.
export function advice({ text, buttons = [] }) {
  const button = ({ label, ...detail }) =>
    element("button", { type: "button", onclick: () => dispatchEvent(new CustomEvent("remedy", { detail })) }, label);
  return [element("p", {}, text), ...buttons.map(button)];
}

// A result only ever stands beside the form that made it: any edit takes it away, and drops the
// answer that is on its way. Returns the function that does so.
export function onSubmit(form, clear, work) {
  const [button, progress, error] = [".primary", ".progress", ".error"].map((x) => one(x, form));
  let job, timer;
  // Not disabled, which would take the keyboard's focus away.
  const setBusy = (isBusy) => ([button.ariaDisabled, progress.hidden] = [String(isBusy), !isBusy]);
  const rest = () => {
    clearInterval(timer);
    job = undefined;
    setBusy(false);
  };
  const withdraw = () => {
    job?.abort();
    rest();
    fill(error);
    clear();
  };
  form.addEventListener("input", withdraw);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (job) return;
    withdraw();
    const [{ signal }, began] = [(job = new AbortController()), Date.now()];
    const tick = () => (one("span", progress).textContent = `${Math.floor((Date.now() - began) / 1000)} s`);
    timer = setInterval(tick, 250);
    tick();
    setBusy(true);
    try {
      const show = await work(form.elements, signal);
      rest();
      show();
    } catch (failure) {
      if (signal.aborted) return;
      rest();
      fill(error, ...advice({ text: failure.message, buttons: failure.buttons }));
      present(error, error);
    }
  });
  return withdraw;
}
