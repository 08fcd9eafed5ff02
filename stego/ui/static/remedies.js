// A remedy is tried before its button appears, and the button shows that very result. So none fails.

import { element, whenStill } from "./dom.js";
import { postInTurn } from "./jobs.js";

// `request` is what was sent to hide. `adopt` gets the changed request, and its answer.
export function offered(remedies, request, signal, adopt) {
  const status = element("small", {}, "Trying what else could be done…");
  const place = element("div", { className: "remedies", ariaLive: "polite", ariaBusy: "true" }, status);
  (async () => {
    const settled = new Set();
    for (const { label, control, changes, is_easiest } of remedies) {
      if (settled.has(control)) continue;
      const changed = { ...request, fields: { ...request.fields, ...changes } };
      const answer = await postInTurn("hide", changed, signal).catch((failure) => {
        if (is_easiest && failure.about?.problem !== "LOST") settled.add(control);
      });
      if (!answer) continue;
      settled.add(control);
      await whenStill();
      status.before(element("button", { type: "button", onclick: () => adopt(changed, answer) }, label));
    }
    await whenStill();
    status.remove();
    place.ariaBusy = "false";
  })();
  return place;
}
