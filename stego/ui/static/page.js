// Sends the forms and shows the answers. Users' words only ever become text nodes.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const { hide, attack, reveal } = document.forms;
const SLIDERS_AT_REST = { rotate: "0", crop: "1", resize: "1", jpeg: "100" };
const TYPING_PAUSE_MS = 800;
const noFindings = one("#revealed .blank");

// What the container on show was made from.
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

async function post(job, fields, files, signal) {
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
    throw new Error("no answer: is `stego ui` still running, and is the file still where it was?");
  });
  const answer = await response.json();
  signal.throwIfAborted();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// A result only ever stands beside the form that made it: any edit takes it away, and drops the
// answer that is on its way. Returns the function that does so.
function onSubmit(form, clear, work) {
  const [button, progress, error] = ["button", ".progress", ".error"].map((x) => one(x, form));
  let job, timer;
  const rest = () => {
    clearInterval(timer);
    [job, button.disabled, progress.hidden] = [undefined, false, true];
  };
  const withdraw = () => {
    job?.abort();
    rest();
    error.textContent = "";
    clear();
  };
  form.addEventListener("input", withdraw);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    withdraw();
    const [{ signal }, began] = [(job = new AbortController()), Date.now()];
    const tick = () => (one("span", progress).textContent = `${Math.floor((Date.now() - began) / 1000)} s`);
    timer = setInterval(tick, 250);
    tick();
    [button.disabled, progress.hidden] = [true, false];
    try {
      await work(form.elements, signal);
    } catch (failure) {
      if (!signal.aborted) error.textContent = failure.message;
    }
    if (!signal.aborted) rest();
  });
  return withdraw;
}

function clearContainer() {
  [one("#made").hidden, one("#blank").hidden, made] = [true, false, undefined];
  URL.revokeObjectURL(one("#download").href);
  one("#download").removeAttribute("href");
  withdrawAttack();
}

const withdrawContainer = onSubmit(hide, clearContainer, async (inputs, signal) => {
  const kind = inputs.kind.value;
  const isUpload = inputs[kind].type === "file";
  const secret = { kind, key: inputs.key.value, text: isUpload ? "" : inputs[kind].value };
  const files = isUpload ? { [kind]: inputs[kind].files[0] } : {};
  const choices = Object.fromEntries(["strength", "survive", "suffix"].map((x) => [x, inputs[x].value]));
  const [cover] = inputs.cover.files;
  const answer = await post("hide", { ...secret, ...choices }, { ...files, cover }, signal);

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
  [one("#made").hidden, one("#blank").hidden] = [false, true];
  one("#viewer").scrollIntoView({ block: "nearest" });
});

const withdrawAttack = onSubmit(attack, () => fill(one("#attacked")), async (inputs, signal) => {
  const answer = await post("attack", { ...made.fields, spec: inputs.spec.value }, made.files, signal);
  const caption = element("figcaption", { className: "verdict" }, answer.verdict);
  const attacked = element("figure", {}, caption, picture(answer.attacked, "The attacked container"));
  fill(one("#attacked"), attacked, ...findings(answer));
});

const clearFindings = () => fill(one("#revealed"), noFindings);
const withdrawFindings = onSubmit(reveal, clearFindings, async (inputs, signal) => {
  fill(one("#revealed"));
  const answer = await post("reveal", { key: inputs.key.value }, { photo: inputs.photo.files[0] }, signal);
  fill(one("#revealed"), element("h2", {}, "In ", element("bdi", {}, answer.photo)), ...findings(answer));
});

// Choosing a photo starts a reveal, and so does a key once the typing pauses.
let typing;
reveal.addEventListener("submit", () => clearTimeout(typing));
reveal.elements.key.addEventListener("input", () => {
  clearTimeout(typing);
  if (reveal.elements.photo.files.length) typing = setTimeout(() => reveal.requestSubmit(), TYPING_PAUSE_MS);
});

one("#model").addEventListener("input", () => {
  withdrawContainer();
  withdrawFindings();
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
