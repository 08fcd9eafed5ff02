// Sending a form, and showing its progress and its error. To drop a request ends its job.

import { advice } from "./advice.js";
import { fill, one, present } from "./dom.js";

const { uploadLimit, hugeUpload, noAnswer } = document.body.dataset;

// Its `about` is what `advice` takes.
export class Problem extends Error {
  constructor(about) {
    super(about.text);
    this.about = about;
  }
}

export const about = (failure) => failure.about ?? { text: noAnswer, detail: failure.message };

export async function post(job, { fields, files = {} }, signal) {
  const chosen = Object.entries(files).filter(([, file]) => file);
  if (chosen.reduce((sum, [, file]) => sum + file.size, 0) > Number(uploadLimit)) throw new Problem({ text: hugeUpload });
  const body = new FormData();
  for (const [field, file] of chosen) body.append(field, file, field);
  const names = Object.fromEntries(chosen.map(([field, file]) => [field, file.name]));
  body.append("form", JSON.stringify({ model: one("#model").value, names, ...fields }));
  const answer = await (await fetch(`/${job}`, { method: "POST", body, signal })).json();
  signal.throwIfAborted();
  if (answer.error) throw new Problem(answer.error);
  return answer;
}

// The signals of the jobs that the user has started. The newest has the server, and any other job
// starts again after it. One that nobody has asked for, such as measuring the room, comes last.
const started = new Set();
const newest = () => [...started].at(-1);
let turn = new AbortController();

function nextTurn() {
  turn.abort();
  turn = new AbortController();
}

async function asNewest(signal, work) {
  started.add(signal);
  nextTurn();
  try {
    return await work();
  } finally {
    if (newest() === signal) nextTurn();
    started.delete(signal);
  }
}

export async function postInTurn(job, request, signal) {
  for (;;) {
    signal.throwIfAborted();
    const interrupted = AbortSignal.any([signal, turn.signal]);
    if (started.size && newest() !== signal) {
      await new Promise((resolve) => (interrupted.onabort = resolve));
      continue;
    }
    try {
      return await post(job, request, interrupted);
    } catch (failure) {
      if (!interrupted.aborted) throw failure;
    }
  }
}

// A form's job. Any edit takes its result away, and cancels it if it is under way.
export class FormJob {
  #form;
  #handlers;
  #timer;
  // Ends the job, and then whatever is still being tried for its result.
  #lifetime = new AbortController();

  // `work(signal, report)` resolves to a function that shows the result, and `clear` removes that.
  // `fallBack` is called when there is no new result. `offer` tries an error's remedies.
  constructor(form, handlers) {
    this.#form = form;
    this.#handlers = handlers;
    form.addEventListener("input", () => this.withdraw());
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (!this.#timer) this.#run();
    });
    one(".cancel", form).addEventListener("click", () => {
      this.#lifetime.abort();
      this.#rest();
      handlers.fallBack?.();
      one(".primary", form).focus({ preventScroll: true });
    });
  }

  // Returns the signal for whatever is shown next.
  withdraw() {
    this.#lifetime.abort();
    this.#lifetime = new AbortController();
    this.#rest();
    fill(one(".error", this.#form));
    this.#handlers.clear();
    return this.#lifetime.signal;
  }

  async #run() {
    const signal = this.withdraw();
    const began = Date.now();
    const tick = () => (one(".seconds", this.#form).textContent = `${Math.floor((Date.now() - began) / 1000)} s`);
    const report = (text) => (one(".count", this.#form).textContent = text);
    this.#timer = setInterval(tick, 250);
    tick();
    report("");
    this.#setBusy(true);
    try {
      const show = await asNewest(signal, () => this.#handlers.work(signal, report));
      this.#rest();
      show();
    } catch (failure) {
      if (signal.aborted) return;
      this.#rest();
      const error = one(".error", this.#form);
      fill(error, ...advice(about(failure), (remedies) => this.#handlers.offer?.(remedies, signal)));
      this.#handlers.fallBack?.();
      present(error, error);
    }
  }

  #rest() {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#setBusy(false);
  }

  // The button is not disabled, which would take the keyboard's focus away.
  #setBusy(isBusy) {
    one(".primary", this.#form).ariaDisabled = String(isBusy);
    one(".progress", this.#form).hidden = !isBusy;
  }
}
