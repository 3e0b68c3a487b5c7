// The page's side of worker.js: it sends calls there one at a time, and checks the signatures that they meet.

class Python {
  #parts;
  #worker;
  #last = Promise.resolve();

  constructor(parts) {
    this.#parts = parts;
  }

  // Gives the fields of the named tuple that MODULE.FUNCTION returns.
  // With a file, the function takes its path before the values, and a function for progress after them.
  call(name, values, file, onProgress) {
    const result = this.#last.then(() => this.#send({ name, values, file }, onProgress));
    this.#last = result.catch(() => {
      this.#worker?.terminate(); // It may have run out of memory.
      this.#worker = null;
    });
    return result;
  }

  #send(message, onProgress) {
    if (!this.#worker) {
      const { worker, ...parts } = this.#parts;
      this.#worker = new Worker(URL.createObjectURL(new Blob([worker], { type: "text/javascript" })));
      this.#worker.postMessage({ parts });
    }
    const [worker, keys, asked] = [this.#worker, new Map(), []];
    return new Promise((resolve, reject) => {
      worker.onerror = (event) => reject(new Error(event.message));
      worker.onmessage = async ({ data }) => {
        if (data.signed) asked.push(Python.verifies(data.signed, keys));
        else if (data.wantsAnswers) Promise.all(asked.splice(0)).then((answers) => worker.postMessage({ answers }), reject);
        else if (data.progress) onProgress?.(...data.progress);
        else if (data.failure) reject(data.failure);
        else resolve(JSON.parse(data.result));
      };
      worker.postMessage(message);
    });
  }

  // Takes a public key, a signature and a message, joined.
  static async verifies(signed, keys = new Map()) {
    const raw = signed.slice(0, 32);
    const name = raw.join();
    if (!keys.has(name)) keys.set(name, crypto.subtle.importKey("raw", raw, "Ed25519", false, ["verify"]));
    try {
      return await crypto.subtle.verify("Ed25519", await keys.get(name), signed.subarray(32, 96), signed.subarray(96));
    } catch (error) {
      if (error.name === "DataError") return false; // The key is no point of the curve.
      throw error;
    }
  }
}
