// Making and finding elements. Users' words only ever become text nodes.

export const one = (selector, root = document) => root.querySelector(selector);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export function blobOf(base64, type = "application/octet-stream") {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Blob([bytes], { type });
}

export function point(node, attribute, blob) {
  URL.revokeObjectURL(node[attribute]);
  node[attribute] = URL.createObjectURL(blob);
  return node;
}

export function fill(parent, ...children) {
  for (const node of all("img, a", parent)) URL.revokeObjectURL(node.src ?? node.href);
  parent.replaceChildren(...children);
}

export const picture = (base64, alt) => point(element("img", { alt }), "src", blobOf(base64, "image/png"));

// A click is lost if its button moves while it is pressed. So what comes unasked waits for this.
let released = Promise.resolve();
export const whenStill = () => released;
addEventListener("pointerdown", ({ target }) => {
  if (!target.closest?.("button, a, summary")) return;
  released = new Promise((resolve) => {
    for (const type of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(type, () => setTimeout(resolve), { once: true });
  });
});

// On a phone, or by keyboard, a result would otherwise go unnoticed.
export function present(heading, whole = heading.parentElement) {
  heading.focus({ preventScroll: true });
  whole.scrollIntoView({ block: "nearest" });
  heading.scrollIntoView({ block: "nearest" });
}
