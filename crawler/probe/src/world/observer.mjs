// Starts the Pi that its first argument names, and reports what that Pi has loaded and how tool calls ended,
// as JSON lines on descriptor 3. It changes nothing that Pi does.
// It is the entry point, and not an `--import`, because a package's workers and children inherit Node's flags.
import { writeSync } from "node:fs";
import * as modules from "node:module";
import { dirname, join } from "node:path";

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
 * @typedef {{ type: string, toolCallId?: string, isError?: boolean, result?: { content?: { text?: string }[] } }} SessionEvent
 * @typedef {{
 *   resourceLoader: Loader,
 *   extensionRunner: { createContext(): { modelRegistry: { getAll(): { provider: string, id: string, baseUrl?: string }[] } } },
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
  this.subscribe(({ type, toolCallId, isError, result }) => {
    if (type === "turn_start") report(() => ({ loaded: inventory(this) }));
    if (type === "agent_start" || type === "agent_end") report(() => ({ busy: type === "agent_start" }));
    if (type === "tool_execution_end") {
      const text = () => (result?.content ?? []).map((part) => part.text ?? "").join("\n");
      report(() => ({ result: { id: toolCallId, is_error: isError === true, text: text().slice(0, 20000).toWellFormed() } }));
    }
  });
  await bindExtensions.call(this, bindings);
  report(() => ({ loaded: inventory(this) }));
};

await import(program);
