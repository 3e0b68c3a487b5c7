// The checker's page. A chosen file goes to Python as bytes, and only what Python draws is shown.

// Each is a key and its signature of nothing. A browser must pass the first, and fail the second, as the command does.
const GOOD = "uGJAn7XExBI98qv3RiuI8EGtNt1oZM6HL9VHK+NjxbETNwNqwy2PMNRYnDwcWVgSzg//QON8b1qXqyE/MYKQrQqW7j72LptuLaAGNmuGJTQ3O4LbfEWUAVmLhKo/l7EJ";
const ONLY_WITH_THE_COFACTOR = "uGJAn7XExBI98qv3RiuI8EGtNt1oZM6HL9VHK+NjxbFblNUl8J27P4vscdpFS4p2wh+e3BprLIomUAkMDGor1jWt0fy2ozxMsTlRc490Q8XKJjoj1sBwBnoPrTfQUzwB";
const CHECKING = "ledger_core.browser.checking";

const part = (id) => document.getElementById(id);
let latest;

function show(state, words = "") {
  document.body.dataset.state = state;
  part("cause").textContent = words;
}

async function isFit() {
  const verifies = (text) => Python.verifies(Uint8Array.from(atob(text), (each) => each.charCodeAt(0)));
  try {
    return Boolean(WebAssembly && Worker && DecompressionStream) && (await verifies(GOOD)) && !(await verifies(ONLY_WITH_THE_COFACTOR));
  } catch {
    return false;
  }
}

function showProgress(done, total) {
  const bar = document.querySelector("progress");
  if (done < total) Object.assign(bar, { max: total, value: done });
  else bar.removeAttribute("value");
  part("progress").textContent = total ? `Checked: ${done.toLocaleString("en")} of ${total.toLocaleString("en")} events` : "Starting";
}

function showFailure(error) {
  if (error.name === "CompileError") show("unfit");
  else if (/^Not(Found|Readable)Error$/.test(error.name)) show("refused", "It cannot be read. If it is a folder, put it in a ZIP first.");
  else show("refused", `The checker stopped (${error.message}). Use the command: science-engine verify.`);
}

async function check(files) {
  const [file] = (latest = files);
  const mostBytes = Number(part("file").dataset.mostBytes);
  part("result").replaceChildren();
  if (files.length > 1) return show("refused", "Give one file at a time.");
  if (file.size > mostBytes) {
    return show("refused", `${file.name} is over this page’s limit of ${mostBytes / 1e6} MB. Use the command: science-engine verify.`);
  }
  show("checking");
  showProgress(0, 0);
  try {
    const verdict = await python.call(`${CHECKING}.check`, [], file, (...counts) => latest === files && showProgress(...counts));
    if (latest !== files) return;
    part("result").innerHTML = verdict.html;
    show("done");
  } catch (error) {
    if (latest === files) showFailure(error);
  }
}

async function compareKey(box) {
  const [given, output] = [box.value, part("compared")];
  output.replaceChildren();
  if (!given.trim()) return;
  const verdict = await python.call(`${CHECKING}.compare_key`, [given, JSON.parse(box.dataset.owners)]);
  if (box.value === given) output.innerHTML = verdict.html;
}

// A browser would open a dropped file, and run whatever is in it.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());

show("loading");
addEventListener("DOMContentLoaded", async () => {
  if (!isSecureContext) return show("insecure");
  if (!(await isFit())) return show("unfit");
  addEventListener("drop", ({ dataTransfer }) => dataTransfer.files.length && check([...dataTransfer.files]));
  part("file").onchange = ({ target }) => {
    if (target.files.length) check([...target.files]);
    target.value = ""; // Or the same file could not be chosen again.
  };
  part("result").oninput = ({ target }) => compareKey(target).catch(showFailure);
  show("ready");
  python.call(`${CHECKING}.compare_key`, ["", []]).catch(showFailure); // Python starts while the reader looks for their file.
});
