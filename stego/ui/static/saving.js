// Links that save a file. No two files that are saved get the same name.

import { blobOf, point } from "./dom.js";

const taken = new Set();

function freeName(wanted, first) {
  for (let number = first; ; number++) {
    const name = number === 1 ? wanted : wanted.replace(/(?<=.)(\.[^.]*)?$/, `-${number}$1`);
    if (!taken.has(name.toLowerCase())) return name;
  }
}

// The name that each download was saved under, which it keeps if it is saved again.
const savedAs = new WeakMap();

// With a `first` of 2, the plain name is left to the original.
export function saves(link, download, first = 1) {
  const name = () => savedAs.get(download) ?? freeName(download.name, first);
  point(link, "href", blobOf(download.content)).download = name();
  // A context menu saves the link without a click.
  link.onclick = link.oncontextmenu = () => {
    savedAs.set(download, (link.download = name()));
    taken.add(link.download.toLowerCase());
  };
  return link;
}
