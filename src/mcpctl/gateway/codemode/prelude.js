// Sets up a program's globals, and evaluates to the one function that the worker talks to.
// JavaScript cannot call Python while a time limit is set, so messages wait in `outbox` for the worker.
(() => {
  const { parse, stringify } = JSON;
  const AsyncFunction = (async () => {}).constructor;
  const pending = new Map();
  let outbox = [];
  let lastId = 0;

  const post = (message) => void outbox.push(stringify(message));
  const failure = (message, kind) => Object.assign(new Error(message), { kind });
  const show = (value) => (typeof value === "string" || value instanceof Error ? String(value) : stringify(value));
  const refuse = (name) =>
    function () {
      throw failure(`${name} is not available in a program`, "admission");
    };
  const orNull = async (job) => {
    try {
      return await job();
    } catch {
      return null;
    }
  };
  const log = (...values) => post({ log: values.map(show).join(" ") });

  const call = (name, args = {}) =>
    new Promise((resolve, reject) => {
      if (typeof name !== "string" || typeof args !== "object" || args === null || Array.isArray(args)) {
        throw failure("tools.call takes a name and an object of arguments", "admission");
      }
      post({ call: ++lastId, name, args });
      pending.set(lastId, { resolve, reject });
    });

  const noDate = refuse("Date");
  Object.assign(noDate, { now: noDate, parse: noDate, UTC: noDate });
  Math.random = refuse("Math.random");
  delete globalThis.performance;
  Object.assign(globalThis, {
    tools: Object.freeze({ call }),
    log,
    console: { log, info: log, warn: log, error: log, debug: log },
    parallel: (thunks) => Promise.all(thunks.map(orNull)),
    pipeline: (items, ...stages) =>
      Promise.all(
        items.map((item, index) =>
          orNull(async () => {
            let value = item;
            for (const stage of stages) value = await stage(value, item, index);
            return value;
          }),
        ),
      ),
    phase: (title) => log(`phase: ${title}`),
    budget: Object.freeze({ total: null, spent: () => 0, remaining: () => Infinity }),
    args: null,
    task: refuse("task()"),
    Date: noDate,
  });

  const compile = (code) => {
    try {
      return new AsyncFunction(code);
    } catch (error) {
      const asBody = code.replace(/^([ \t]*|.*;[ \t]*)export\s+default\s/m, "$1return ");
      if (asBody === code) throw error;
      const body = new AsyncFunction(asBody);
      return async () => {
        const exported = await body();
        return typeof exported === "function" ? exported(null) : exported;
      };
    }
  };

  // The engine puts two lines before a function's body, and a closing brace after it. It calls that function
  // "anonymous"; the stack's other frames may be this file's.
  const lineOf = (error, code, compiled) => {
    const line = (compiled ? /at anonymous \(<input>:(\d+)/ : /<input>:(\d+)/).exec(error?.stack)?.[1] - 2;
    if (line > code.trimEnd().split("\n").length) return " (past the end of the program)";
    return line > 0 ? ` (line ${line})` : "";
  };

  const start = async (code) => {
    let program;
    try {
      program = compile(code);
      post({ return: stringify(await program()) ?? "null" });
    } catch (error) {
      // The engine throws null when it cannot even allocate an error.
      if (error === null) post({ error: "out of memory" });
      else post({ error: (show(error) ?? "undefined was thrown") + lineOf(error, code, program) });
    }
  };

  return (text) => {
    const message = parse(text);
    if ("code" in message) start(message.code);
    if ("id" in message) {
      const { resolve, reject } = pending.get(message.id);
      pending.delete(message.id);
      if ("error" in message) reject(failure(message.error, message.kind));
      else resolve(message.value);
    }
    const queued = outbox;
    outbox = [];
    return queued.join("\n");
  };
})();
