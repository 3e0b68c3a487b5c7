// The estimator's form. Python is fetched when it is first used, and nothing is sent after that.

const PAUSE_MS = 350;

function loadPython() {
  return new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: "python.js" });
    script.onload = () => resolve(python);
    script.onerror = () => reject(new Error("python.js could not be fetched"));
    document.head.append(script);
  });
}

function makeEstimating(form) {
  const [result, status] = ["estimate", "estimating"].map((id) => document.getElementById(id));
  const { runs, taken } = JSON.parse(form.dataset.given);
  let loaded, timer, latest;

  async function estimate(mine) {
    const { pasted, calibration, ...boxes } = Object.fromEntries(new FormData(form));
    try {
      const loadedPython = await (loaded ??= loadPython());
      if (latest !== mine) return;
      const values = [runs[calibration], taken, pasted.toWellFormed(), boxes];
      const { html } = await loadedPython.call("ledger_core.browser.estimating.estimated", values);
      if (latest !== mine) return;
      result.innerHTML = html;
      status.textContent = "";
    } catch (error) {
      if (typeof python === "undefined") loaded = null;
      result.replaceChildren();
      status.textContent = `Nothing can be estimated: ${error.name === "CompileError" ? "this browser is too old" : error.message}.`;
    }
    result.inert = false;
  }

  function changed() {
    for (const name of ["files", "rows"]) form.elements[name].disabled = Boolean(form.elements.pasted.value.trim());
    result.inert = true; // Its figures and its plan are of the values before.
    status.textContent = typeof python === "undefined" ? "Loading the estimator, once" : "Estimating";
    clearTimeout(timer);
    timer = setTimeout(estimate, PAUSE_MS, (latest = Symbol()));
  }

  form.hidden = false;
  form.onsubmit = () => false;
  form.oninput = changed;
  // After Back or a reload, a browser may fill in the boxes again.
  addEventListener("pageshow", () => {
    const isAsWritten = (box) => (box.options ? box.selectedIndex === 0 : box.value === box.defaultValue);
    setTimeout(() => [...form.querySelectorAll("[name]")].every(isAsWritten) || changed());
  });
}

document.querySelectorAll("form.estimator").forEach(makeEstimating);
