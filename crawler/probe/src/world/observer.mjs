// Starts the Pi that its first argument names, and reports what that Pi has loaded and what happens in its session,
// as JSON lines on descriptor 3. It changes nothing that Pi does.
// It is the entry point, and not an `--import`, because a package's workers and children inherit Node's flags.
import { writeSync } from "node:fs";
import * as modules from "node:module";
import { dirname, join } from "node:path";
import { forgetLookups, tap, watchLookups } from "./lookups.mjs";

/**
 * @typedef {{ path: string, resolvedPath?: string, tools: Map<string, unknown>, flags: Map<string, unknown>,
 *   commands: Map<string, { description?: string }>, shortcuts: Map<string, unknown>, handlers: Map<string, unknown> }} Extension
 * @typedef {{ baseUrl?: string, apiKey?: string, oauth?: unknown }} ProviderConfig
 * @typedef {{ path?: string, message: string }} Diagnostic
 * @typedef {{ name: string, filePath?: string, sourcePath?: string, disableModelInvocation?: boolean }} Resource
 * @typedef {{
 *   registerProvider(name: string, config: ProviderConfig, path: string): void,
 *   pendingProviderRegistrations: { name: string, config: ProviderConfig, extensionPath: string }[],
 *   pendingNativeProviderRegistrations?: { provider: { id: string, baseUrl?: string }, extensionPath: string }[],
 * }} Runtime
 * @typedef {{
 *   getExtensions(): { extensions: Extension[], runtime: Runtime },
 *   getSkills(): { skills: Resource[], diagnostics: Diagnostic[] },
 *   getPrompts(): { prompts: Resource[], diagnostics: Diagnostic[] },
 *   getThemes(): { themes: Resource[], diagnostics: Diagnostic[] },
 * }} Loader
 * @typedef {{ content?: { text?: string }[], isError?: unknown, details?: Record<string, unknown> }} ToolResult
 * @typedef {{ role: string, content?: string | { text?: string }[], stopReason?: string, errorMessage?: string }} Message
 * @typedef {{ type: string, toolCallId?: string, isError?: boolean, result?: ToolResult, message?: Message }} SessionEvent
 * @typedef {{
 *   resourceLoader: Loader,
 *   sessionId: string,
 *   sessionFile?: string,
 *   sessionName?: string,
 *   sessionManager: { getEntries(): { type: string, fromHook?: boolean }[] },
 *   extensionRunner: {
 *     createContext(): { modelRegistry: { getAll(): { provider: string, id: string, baseUrl?: string }[] } },
 *     getUIContext(): object,
 *     onError(listener: (error: { extensionPath: string, error: string }) => void): void,
 *   },
 *   subscribe(listener: (event: SessionEvent) => void): void,
 * }} Session
 */

process.argv.splice(1, 1);
const program = String(process.argv[1]);
modules.enableCompileCache();
const pi = await import(join(dirname(program), "index.js"));

let lastInventory = "";

/** @param {() => object} message */
function report(message) {
  try {
    const line = `${JSON.stringify(message())}\n`;
    if (line !== lastInventory) writeSync(3, line);
    if (line.startsWith('{"loaded"')) lastInventory = line;
  } catch {
    // A Pi whose internals differ still runs, with a shorter inventory.
  }
}

/** @type {Map<string, { path: string, config: ProviderConfig }>} */
const providers = new Map();
/** @type {Map<string, string[]>} */
const toolsAtLoad = new Map();
/** @type {Loader | undefined} */
let mainLoader;

/** @param {Session} session */
function inventory({ resourceLoader: loader, extensionRunner }) {
  const models = providers.size > 0 ? extensionRunner.createContext().modelRegistry.getAll() : [];
  const { skills, diagnostics: skillProblems } = loader.getSkills();
  const { prompts, diagnostics: promptProblems } = loader.getPrompts();
  const { themes, diagnostics: themeProblems } = loader.getThemes();
  /** @param {Resource} resource */
  const named = ({ name, filePath, sourcePath, disableModelInvocation }) => ({
    name,
    path: filePath ?? sourcePath ?? "",
    manual: disableModelInvocation === true,
  });
  return {
    extensions: loader.getExtensions().extensions.map((extension) => ({
      path: extension.path,
      tools: [...extension.tools.keys()],
      tools_at_load: toolsAtLoad.get(extension.path) ?? [],
      commands: [...extension.commands].map(([name, { description }]) => [name, String(description ?? "")]),
      flags: [...extension.flags.keys()],
      shortcuts: [...extension.shortcuts.keys()].map(String),
      hooks: [...extension.handlers.keys()].map(String),
    })),
    providers: [...providers].map(([name, { path, config }]) => {
      const own = models.filter((model) => model.provider === name);
      return {
        name,
        path,
        base_url: config.baseUrl ?? own[0]?.baseUrl,
        key: config.oauth ? "login" : config.apiKey,
        models: own.map((model) => model.id),
      };
    }),
    skills: skills.map(named),
    prompts: prompts.map(named),
    themes: themes.map(named),
    problems: [...skillProblems, ...promptProblems, ...themeProblems].map(({ path, message }) => [path ?? "", message]),
  };
}

const { reload } = pi.DefaultResourceLoader.prototype;
/** @this {Loader} @param {unknown[]} args */
pi.DefaultResourceLoader.prototype.reload = async function (...args) {
  // A subagent that runs in this process has a loader and a session of its own.
  mainLoader ??= this;
  const result = await reload.apply(this, args);
  if (this === mainLoader) {
    const { extensions, runtime } = this.getExtensions();
    for (const { path, tools } of extensions) toolsAtLoad.set(path, [...tools.keys()]);
    for (const { name, config, extensionPath } of runtime.pendingProviderRegistrations) {
      providers.set(name, { path: extensionPath, config });
    }
    for (const { provider, extensionPath } of runtime.pendingNativeProviderRegistrations ?? []) {
      providers.set(provider.id, { path: extensionPath, config: provider });
    }
  }
  return result;
};

const DIALOGS = ["select", "confirm", "input", "editor", "custom"];
const DRAWING = ["Status", "Widget", "Footer", "Header", "Title", "EditorComponent", "EditorText", "Theme"]
  .concat("WorkingMessage", "WorkingIndicator")
  .map((part) => `set${part}`);
/** @type {WeakSet<object>} */
const watchedUis = new WeakSet();

/** Reports calls of Pi's UI, and when a dialog closes. @param {object} ui */
function watchUi(ui) {
  if (watchedUis.has(ui)) return;
  watchedUis.add(ui);
  for (const method of ["notify", ...DIALOGS, ...DRAWING]) {
    tap(ui, method, (args, result) => {
      const isKeyed = method === "setStatus" || method === "setWidget";
      const shown = isKeyed ? [args[1]] : args.slice(0, method === "notify" ? 1 : 2);
      if (DRAWING.includes(method) && shown[0] === undefined) return;
      const text = shown.flat().filter((part) => typeof part === "string").join(" ").slice(0, 2000).toWellFormed();
      report(() => ({ ui: { method, text, level: method === "notify" ? String(args[1]) : "" } }));
      if (!DIALOGS.includes(method)) return;
      const closed = () => report(() => ({ dialog_closed: null }));
      Promise.resolve(result).then(closed, closed);
    });
  }
}

/** @param {string | { text?: string }[] | undefined} content */
function textOf(content) {
  const text = typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");
  return text.slice(0, 20000).toWellFormed();
}

/** @param {Session} session */
function state({ sessionId, sessionFile, sessionName, sessionManager }) {
  const compactions = sessionManager.getEntries().filter((entry) => entry.type === "compaction");
  return { state: { id: sessionFile ?? sessionId, name: sessionName, compactions: compactions.map((entry) => entry.fromHook === true) } };
}

/** @param {Session} session @param {SessionEvent} event */
function reportEvent(session, { type, toolCallId, isError, result, message }) {
  if (type === "turn_start" || type === "tool_execution_start") forgetLookups();
  if (type === "turn_start") report(() => ({ loaded: inventory(session) }));
  if (type === "agent_start" || type === "agent_end") report(() => ({ busy: type === "agent_start" }));
  if (["turn_start", "session_info_changed", "compaction_end"].includes(type)) report(() => state(session));
  if (type === "tool_execution_end") {
    report(() => {
      const { isError: flag, error, ok, success, status } = result?.details ?? {};
      const marks = { isError: flag === true || result?.isError === true, error: Boolean(error), ok, success, status };
      return { result: { id: toolCallId, is_error: isError === true, text: textOf(result?.content), marks } };
    });
  }
  if (type === "message_end" && message?.role === "custom") report(() => ({ message: textOf(message.content) }));
  if (type === "message_end" && message?.stopReason === "error") {
    report(() => ({ model_error: textOf(message.errorMessage) }));
  }
}

const { bindExtensions } = pi.AgentSession.prototype;
/** @type {WeakSet<Session>} */
const followed = new WeakSet();
/** @type {string | undefined} */
let mainMode;
/** @this {Session} @param {{ mode?: string, commandContextActions?: unknown }} bindings */
pi.AgentSession.prototype.bindExtensions = async function (bindings) {
  const isMain = this.resourceLoader === mainLoader || (bindings.commandContextActions && bindings.mode === mainMode);
  if (!isMain || followed.has(this)) return bindExtensions.call(this, bindings);
  followed.add(this);
  mainMode = bindings.mode;
  const { runtime } = this.resourceLoader.getExtensions();
  const { registerProvider } = runtime;
  runtime.registerProvider = (name, config, path) => {
    providers.set(name, { path, config });
    registerProvider.call(runtime, name, config, path);
  };
  this.subscribe((event) => reportEvent(this, event));
  tap(this, "prompt", forgetLookups);
  // Pi hands the runner its UI while binding, before any handler runs.
  const runner = this.extensionRunner;
  tap(runner, "setUIContext", () => watchUi(runner.getUIContext()));
  runner.onError(({ extensionPath, error }) => report(() => ({ error: `Extension error (${extensionPath}): ${error}` })));
  await bindExtensions.call(this, bindings);
  report(() => ({ loaded: inventory(this) }));
  report(() => state(this));
};

watchLookups(report);
await import(program);
