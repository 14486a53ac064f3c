let queue: Promise<unknown> = Promise.resolve();

/**
 * Imports a module on first use and keeps it. One at a time, because Pi's loader hands a half-evaluated module to a
 * second import that overlaps the first.
 */
export function lazy<Module>(load: () => Promise<Module>): () => Promise<Module> {
	let loading: Promise<Module> | undefined;
	return () => {
		if (!loading) {
			loading = queue.then(load, load);
			queue = loading;
		}
		return loading;
	};
}
