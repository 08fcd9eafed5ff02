// An error or a remark: its plain text, its ways out, and its cause in the command's words.

import { element } from "./dom.js";

// `offer` takes the remedies, and returns the element in which those that work will appear.
export function advice({ text, detail, remedies = [] }, offer) {
  const cause = detail && element("details", {}, element("summary", {}, "The cause, for experts"), element("small", {}, detail));
  return [element("p", {}, text), remedies.length > 0 && offer?.(remedies), cause].filter(Boolean);
}

export const remarkItems = (remarks, offer) => remarks.map((each) => element("li", {}, ...advice(each, offer)));
