// Runs Python apart from the page, so that the page can show progress. Its files come in its first message.

const HOME = "/science-engine";
const GIVEN = "/the-given-file";
const TAR_BLOCK = 512;
const MAIN = `
import json, sys
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from pyodide.ffi import to_js

sys.path.insert(0, "${HOME}")
sys.dont_write_bytecode = True
from ledger_core.chain.signatures import confirmed

async def call(name, values, progress, ask, answers):
    module, _, function = name.rpartition(".")
    work = partial(getattr(import_module(module), function), *json.loads(values), *[progress] * bool(progress))
    browser = SimpleNamespace(ask=lambda signed: ask(to_js(signed)), answers=answers)
    return json.dumps((await confirmed(work, browser))._asdict())

call
`;

const fromBase64 = (text) => Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (each) => each.charCodeAt(0));
const asModule = (bytes) => import(URL.createObjectURL(new Blob([bytes], { type: "text/javascript" })));

async function untar(gzipped) {
  const stream = new Blob([gzipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  const tar = new Uint8Array(await new Response(stream).arrayBuffer());
  const field = (start, length) => String.fromCharCode(...tar.subarray(start, start + length)).split("\0")[0];
  const files = {};
  for (let at = 0; tar[at]; ) {
    const size = parseInt(field(at + 124, 12), 8);
    files[field(at, 100).split("/").pop()] = tar.subarray(at + TAR_BLOCK, at + TAR_BLOCK + size);
    at += TAR_BLOCK * (1 + Math.ceil(size / TAR_BLOCK));
  }
  return files;
}

async function start({ pyodide: packed, wheels, sources }) {
  const files = await untar(fromBase64(packed));
  if (!WebAssembly.validate(files["pyodide.asm.wasm"])) throw new WebAssembly.CompileError();
  // Pyodide fetches its parts. It also refuses a classic worker, the only kind that a page on a disk can start.
  self.fetch = async (url) => new Response(files[String(url).split("/").pop()], { headers: { "Content-Type": "application/wasm" } });
  self.importScripts = undefined;
  const [{ loadPyodide }, core] = await Promise.all([asModule(files["pyodide.mjs"]), asModule(files["pyodide.asm.mjs"])]);
  const pyodide = await loadPyodide({ indexURL: "file:///", createPyodideModule: core.default });
  for (const wheel of wheels) pyodide.unpackArchive(fromBase64(wheel), "zip", { extractDir: HOME });
  for (const [path, text] of Object.entries(sources)) {
    pyodide.FS.mkdirTree(`${HOME}/${path}`.replace(/\/[^/]*$/, ""));
    pyodide.FS.writeFile(`${HOME}/${path}`, text);
  }
  return { pyodide, call: pyodide.runPython(MAIN) };
}

let started, takeAnswers;

async function run({ name, values, file }) {
  const { pyodide, call } = await started;
  const ask = (signed) => postMessage({ signed }, [signed.buffer]);
  const answers = () => new Promise((resolve) => ((takeAnswers = resolve), postMessage({ wantsAnswers: true })));
  if (!file) return call(name, JSON.stringify(values), undefined, ask, answers);
  const path = `${GIVEN}/${file.name}`;
  pyodide.FS.mkdirTree(GIVEN);
  pyodide.FS.writeFile(path, new Uint8Array(await file.arrayBuffer()), { canOwn: true });
  const result = await call(name, JSON.stringify([path, ...values]), (...progress) => postMessage({ progress }), ask, answers);
  pyodide.FS.unlink(path);
  return result;
}

onmessage = ({ data }) => {
  if (data.parts) started = start(data.parts);
  else if (data.answers) takeAnswers(data.answers);
  else {
    run(data).then(
      (result) => postMessage({ result }),
      (error) => postMessage({ failure: { name: error.name, message: String(error.message).trim().split("\n").pop() } }),
    );
  }
};
