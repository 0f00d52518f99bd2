// Notices what a package's code looks for and does not find, and how the programs that it starts end.
// Every wrapper passes its arguments and its result through unchanged.
import child from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** Pi and its transpiler look for the same few variables all the time, and each look costs a stack trace. */
const MAX_TRACES_PER_NAME = 20;
const MAX_OUTPUT_CHARS = 600;
const home = String(process.env.HOME);
const packages = join(home, ".pi/agent/npm/");
const folders = String(process.env.PATH).split(":");
const { existsSync } = fs;

/** @type {Map<string, number>} */
const traces = new Map();

/** Lets what was reported in one step be reported again in the next. */
export function forgetLookups() {
  traces.clear();
}

/** Whether the nearest caller that is neither Node nor this file is a package. */
function isCalledByPackage() {
  const { stackTraceLimit, prepareStackTrace } = Error;
  try {
    Error.stackTraceLimit = 8;
    Error.prepareStackTrace = (_error, frames) => frames.map((frame) => frame.getFileName() ?? "node:");
    const files = /** @type {string[]} */ (/** @type {unknown} */ (new Error().stack));
    return files.find((file) => !file.startsWith("node:") && file !== import.meta.url)?.includes(packages) === true;
  } catch {
    return false;
  } finally {
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
    Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
  }
}

/**
 * Has `listener` told of each call of a function, with its arguments and its result or error.
 * @param {object} owner @param {string} name @param {(args: any[], result: any, self: any) => void} listener
 */
export function tap(owner, name, listener) {
  const original = Reflect.get(owner, name);
  if (typeof original !== "function") return;
  /** @type {typeof listener} */
  const tell = (...call) => {
    try {
      listener(...call);
    } catch {
      // The call matters more than the record of it.
    }
  };
  const apply = (/** @type {Function} */ target, /** @type {unknown} */ self, /** @type {unknown[]} */ args) => {
    let result;
    try {
      return (result = Reflect.apply(target, self, args));
    } catch (error) {
      result = error;
      throw error;
    } finally {
      tell(args, result, self);
    }
  };
  Reflect.set(owner, name, new Proxy(original, { apply }));
}

/** @param {(message: () => object) => void} report */
export function watchLookups(report) {
  /** @param {"variable" | "file" | "program"} kind @param {string} name */
  const missed = (kind, name) => {
    const count = traces.get(name) ?? 0;
    if (count >= MAX_TRACES_PER_NAME) return;
    const isPackage = isCalledByPackage();
    traces.set(name, isPackage ? MAX_TRACES_PER_NAME : count + 1);
    if (isPackage) report(() => ({ missing: { [kind]: name } }));
  };

  // A variable that is not set is looked up in the prototype, so `process.env` itself stays what it is.
  const inherited = new Proxy(Object.getPrototypeOf(process.env), {
    get(target, name, receiver) {
      if (typeof name === "string" && /^[A-Z][A-Z0-9_]+$/.test(name)) missed("variable", name);
      return Reflect.get(target, name, receiver);
    },
  });
  Object.setPrototypeOf(process.env, inherited);

  /** @param {unknown[]} args */
  const lookedFor = ([file]) => {
    if (typeof file !== "string" && !(file instanceof URL)) return;
    const path = resolve(file instanceof URL ? fileURLToPath(file) : file);
    if (folders.includes(dirname(path))) {
      if (!folders.some((folder) => existsSync(join(folder, basename(path))))) missed("program", basename(path));
    } else if (path.startsWith(`${home}/`) && !path.includes("/node_modules") && !existsSync(path)) {
      missed("file", path);
    }
  };
  for (const name of ["exists", "access", "stat", "lstat", "open", "readFile", "readdir"]) {
    tap(fs, name, lookedFor);
    tap(fs, `${name}Sync`, lookedFor);
    tap(fs.promises, name, lookedFor);
  }

  /** @param {unknown[]} argv @param {number | null} status @param {unknown} output */
  const exited = (argv, status, output) => {
    const last = status === 0 ? "" : String(output).slice(-MAX_OUTPUT_CHARS).toWellFormed();
    report(() => ({ exit: { argv: argv.map((word) => String(word).toWellFormed()), status, output: last } }));
  };
  tap(child.ChildProcess.prototype, "spawn", (_args, _result, /** @type {child.ChildProcess} */ started) => {
    const last = ["", ""];
    // Listening for data would take it from a reader who comes later.
    for (const [index, stream] of [started.stderr, started.stdout].entries()) {
      if (!stream) continue;
      tap(stream, "push", ([chunk]) => {
        last[index] = (last[index] + (chunk?.slice(-MAX_OUTPUT_CHARS) ?? "")).slice(-MAX_OUTPUT_CHARS);
      });
    }
    tap(started, "emit", ([event, status]) => {
      if (event === "close") exited(started.spawnargs, status, last[0] || last[1]);
    });
  });
  for (const name of ["spawnSync", "execFileSync", "execSync"]) {
    tap(child, name, ([program, args], result) => {
      const argv = name === "execSync" ? ["sh", "-c", program] : [program, ...(Array.isArray(args) ? args : [])];
      const status = result?.status === undefined ? 0 : result.status;
      exited(argv, status, (result?.stderr?.length ? result.stderr : result?.stdout) ?? "");
    });
  }
  syncBuiltinESMExports();
}
