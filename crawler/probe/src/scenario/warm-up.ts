// Loaded once with no package present, so that Node compiles the parts of the transpiler and of npm that packages need.
import { spawnSync } from "node:child_process";
import * as os from "node:os";

type Shape<T> = { kind: "a" | "b"; items?: readonly T[]; run(...rest: T[]): Promise<void> };
interface Named extends Partial<Shape<string>> {
  name: string;
}
enum Level {
  Low = 1,
  High,
}

export class Counter<T extends object> implements Named {
  static made = 0;
  #count = 0;
  private seen = new Map<string, T>();

  constructor(public readonly name: string) {
    Counter.made++;
  }

  get count(): number {
    return this.#count;
  }

  async *each({ items = [], ...rest }: Partial<Shape<T>>): AsyncGenerator<string> {
    for (const [index, item] of items.entries()) {
      try {
        this.seen.set(`${rest.kind ?? "a"}-${index}`, item as T);
        yield await Promise.resolve(/\w+/.exec(import.meta.url)?.[0] ?? "");
      } catch (error: unknown) {
        if (!(error instanceof Error)) throw error;
      }
    }
  }
}

export default async function warmUp(): Promise<void> {
  await import("node:path");
  const commands = [["install", "--ignore-scripts", "--fetch-retries=0", "--registry=https://npm.example", "nothing"], ["rebuild"], ["root", "-g"]] satisfies string[][];
  for (let at = 0; at <= Level.High; at += 1) spawnSync("npm", commands[at]!, { cwd: os.tmpdir() });
}
