// What is known before a button is pressed: a problem with a field, and how much room there is.

import { whenStill } from "./dom.js";
import { about } from "./jobs.js";

const PAUSE_MS = 300;

const isSame = (a, b) =>
  JSON.stringify(a?.fields) === JSON.stringify(b?.fields) &&
  Object.keys({ ...a?.files, ...b?.files }).every((field) => a?.files?.[field] === b?.files?.[field]);

// Returns a function that takes the request of the moment, or nothing if there is none to send.
// Once the edits pause, `send` is called. `show` gets { isPending }, { answer }, { problem } or {}.
export function watch(send, show) {
  let last, asking, timer;
  return (request) => {
    if (isSame(request, last)) return;
    last = request;
    asking?.abort();
    clearTimeout(timer);
    show({ isPending: Boolean(request) });
    if (!request) return;
    const { signal } = (asking = new AbortController());
    timer = setTimeout(async () => {
      const outcome = await send(request, signal).then(
        (answer) => ({ answer }),
        (failure) => ({ problem: about(failure) }),
      );
      await whenStill();
      if (!signal.aborted) show(outcome);
    }, PAUSE_MS);
  };
}

// Shows a problem in its place, and marks the fields that it is about.
export const showProblem = (place, ...inputs) => ({ problem }) => {
  place.textContent = problem?.text ?? "";
  place.title = problem?.detail ?? "";
  for (const input of inputs) input.ariaInvalid = problem ? "true" : null;
};
