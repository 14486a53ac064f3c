import { fileURLToPath } from "node:url";

let queue: Promise<unknown> = Promise.resolve();

/**
 * Imports a module on first use and keeps it. One at a time, because Pi's loader hands a half-evaluated module to a
 * second import that overlaps the first.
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

/** Pi installs no dependencies for a local checkout. */
function explain(error: NodeJS.ErrnoException): never {
	if (!error.code?.endsWith("MODULE_NOT_FOUND")) throw error;
	const root = fileURLToPath(new URL("..", import.meta.url));
	throw new Error(`a dependency is missing; run "npm install" in ${root}`, { cause: error });
}
