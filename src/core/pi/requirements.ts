import * as Pi from "@earendil-works/pi-coding-agent";

const OLDEST_PI = "1.9.1";

/** Why the extension cannot run here, if it cannot. Pi also runs on older versions of Node, and on Bun. */
export function whyUnsupported(): string | undefined {
	if (Pi.VERSION.localeCompare(OLDEST_PI, "en", { numeric: true }) < 0) {
		return `it needs Pi ${OLDEST_PI} or later and found ${Pi.VERSION}. Run "pi update"`;
	}
	const feature = findMissing({
		DisposableStack: globalThis.DisposableStack,
		"RegExp.escape": RegExp.escape,
		"Map.prototype.getOrInsertComputed": Map.prototype.getOrInsertComputed,
		"Set.prototype.difference": Set.prototype.difference,
	});
	if (feature) return `this runtime lacks ${feature}. Run Pi on Node.js 26 or later, or use its latest binary`;

	const method = findMissing({
		"SettingsManager.inMemory": Pi.SettingsManager?.inMemory,
		"SettingsManager.getCompactionSettings": Pi.SettingsManager?.prototype.getCompactionSettings,
	});
	return method && `Pi ${Pi.VERSION} lacks ${method}. Update this extension`;
}

function findMissing(functions: Record<string, unknown>): string | undefined {
	return Object.keys(functions).find((name) => typeof functions[name] !== "function");
}
