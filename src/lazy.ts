import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const DEPENDENCIES = ["ky", "eventsource-parser", "jsonc-parser", "fastest-levenshtein", "porter2"];
const REMEDY = `a dependency is missing; run "npm install" in ${fileURLToPath(new URL("..", import.meta.url))}`;

let queue: Promise<unknown> = Promise.resolve();

/**
 * Imports a module on first use and keeps it. Imports run one at a time, because Pi's loader hands a half-evaluated
 * module to a second import that overlaps the first.
 */
export function lazy<Module>(load: () => Promise<Module>): () => Promise<Module> {
	let loading: Promise<Module> | undefined;
	return () => {
		if (!loading) {
			loading = queue.then(load, load).catch(explain);
			queue = loading;
		}
		return loading;
	};
}

/** Pi installs no dependencies for a local checkout. Returns the remedy, if they are missing. */
export function findMissingDependency(): string | undefined {
	const folders = createRequire(import.meta.url).resolve.paths?.("ky") ?? [];
	const isInstalled = (name: string): boolean => folders.some((folder) => existsSync(join(folder, name)));
	// A runtime that lists no module folders, such as a compiled Pi, is assumed to have the dependencies.
	return folders.length === 0 || DEPENDENCIES.every(isInstalled) ? undefined : REMEDY;
}

function explain(error: NodeJS.ErrnoException): never {
	throw error.code?.endsWith("MODULE_NOT_FOUND") ? new Error(REMEDY, { cause: error }) : error;
}
