// Sends the forms and shows the answers. Users' words only ever become text nodes.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const { hide, attack, reveal } = document.forms;
const SLIDERS_AT_REST = { rotate: "0", crop: "1", resize: "1", jpeg: "100" };

// What the container on show was made from, since the form may have changed by now.
let made;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function blobOf(base64, type = "application/octet-stream") {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Blob([bytes], { type });
}

function point(node, attribute, blob) {
  URL.revokeObjectURL(node[attribute]);
  node[attribute] = blob ? URL.createObjectURL(blob) : "";
  return node;
}

function fill(parent, ...children) {
  for (const node of all("img, a", parent)) URL.revokeObjectURL(node.src ?? node.href);
  parent.replaceChildren(...children);
}

const picture = (base64, alt) => point(element("img", { alt }), "src", blobOf(base64, "image/png"));
const items = (texts) => texts.map((text) => element("li", {}, text));

function card({ kind, model, text, download }) {
  const link = element("a", { download: download.name }, "Save");
  return element(
    "figure",
    { className: "secret" },
    element("figcaption", {}, `A ${kind}, from ${model} `, point(link, "href", blobOf(download.content))),
    kind === "picture" ? picture(download.content, "The secret") : element("pre", { dir: "auto" }, text),
  );
}

const findings = ({ found, remarks }) => [
  ...found.map(card),
  element("ul", { className: "remarks" }, ...items(remarks)),
];

async function post(job, fields, files) {
  const body = new FormData();
  const names = {};
  for (const [field, file] of Object.entries(files)) {
    if (file) {
      body.append(field, file, field);
      names[field] = file.name;
    }
  }
  body.append("form", JSON.stringify({ model: one("#model").value, names, ...fields }));
  const response = await fetch(`/${job}`, { method: "POST", body }).catch(() => {
    throw new Error("no answer: is `stego ui` still running, and is the file still where it was?");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function onSubmit(form, work) {
  const [button, progress, error] = ["button", ".progress", ".error"].map((x) => one(x, form));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (button.disabled) return;
    const began = Date.now();
    const tick = () => (one("span", progress).textContent = `${Math.floor((Date.now() - began) / 1000)} s`);
    const timer = setInterval(tick, 250);
    tick();
    [button.disabled, progress.hidden, error.textContent] = [true, false, ""];
    try {
      await work(form.elements);
    } catch (failure) {
      error.textContent = failure.message;
    }
    clearInterval(timer);
    [button.disabled, progress.hidden] = [false, true];
  });
}

onSubmit(hide, async (inputs) => {
  // An older container must not pass for the one that failed.
  [one("#made").hidden, one("#blank").hidden, made] = [true, false, undefined];
  const kind = inputs.kind.value;
  const isUpload = inputs[kind].type === "file";
  const secret = { kind, key: inputs.key.value, text: isUpload ? "" : inputs[kind].value };
  const files = isUpload ? { [kind]: inputs[kind].files[0] } : {};
  const choices = Object.fromEntries(["strength", "survive", "suffix"].map((x) => [x, inputs[x].value]));
  const answer = await post("hide", { ...secret, ...choices }, { ...files, cover: inputs.cover.files[0] });

  const container = new File([blobOf(answer.download.content)], answer.download.name, {
    type: "application/octet-stream",
  });
  made = { fields: { ...secret, model: answer.model }, files: { ...files, container } };
  point(one("#download"), "href", container).download = container.name;
  for (const image of all("#viewer img")) {
    point(image, "src", blobOf(answer.pictures[image.dataset.shown], "image/png"));
  }
  const figure = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  fill(one("#figures"), ...answer.figures.map(figure));
  fill(one("#made .remarks"), ...items(answer.remarks));
  fill(one("#attacked"));
  one(".error", attack).textContent = "";
  [one("#made").hidden, one("#blank").hidden] = [false, true];
  one("#viewer").scrollIntoView({ block: "nearest" });
});

onSubmit(attack, async (inputs) => {
  fill(one("#attacked"));
  const sent = made;
  const answer = await post("attack", { ...sent.fields, spec: inputs.spec.value }, sent.files);
  if (sent !== made) return;
  const caption = element("figcaption", { className: "verdict" }, answer.verdict);
  const attacked = element("figure", {}, caption, picture(answer.attacked, "The attacked container"));
  fill(one("#attacked"), attacked, ...findings(answer));
});

onSubmit(reveal, async (inputs) => {
  fill(one("#revealed"));
  const answer = await post("reveal", { key: inputs.key.value }, { photo: inputs.photo.files[0] });
  fill(one("#revealed"), ...findings(answer));
});

attack.addEventListener("input", ({ target }) => {
  if (target.type !== "range") return;
  const moved = all("[type=range]", attack).filter((x) => x.value !== SLIDERS_AT_REST[x.name]);
  attack.elements.spec.value = moved.map((x) => `${x.name}:${x.value}`).join("+") || "none";
});

// A radio button named N shows the elements whose data-N is its value.
document.addEventListener("change", ({ target }) => {
  if (target.type !== "radio") return;
  for (const node of all(`[data-${target.name}]`)) node.hidden = node.dataset[target.name] !== target.value;
});

one("#viewer").addEventListener("click", () => {
  const other = one("[name=shown]:checked").value === "container" ? "cover" : "container";
  one(`[name=shown][value=${other}]`).click();
});

for (const zone of all(".drop")) {
  const [input, image, name] = ["input", "img", "bdi"].map((x) => one(x, zone));
  image.addEventListener("load", () => (image.hidden = false));
  input.addEventListener("change", () => {
    const [file] = input.files;
    [image.hidden, name.textContent] = [true, file?.name ?? ""];
    if (file?.type.startsWith("image/")) point(image, "src", file);
    if (file && input.form === reveal) reveal.requestSubmit();
  });
}

// A file that misses its zone would replace the page.
for (const type of ["dragover", "drop"]) {
  document.addEventListener(type, (event) => {
    if (event.target.type !== "file" && event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
