import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import {
	CONFIG_DIR_NAME,
	type ExtensionContext,
	getAgentDir,
	hasTrustRequiringProjectResources,
	ProjectTrustStore,
} from "@earendil-works/pi-coding-agent";

export const SETTINGS_FILE_NAME = "pi-provider-compaction.json";

export const MAX_FILE_KIB = 64;

export function projectFile(ctx: ExtensionContext, name: string): string | undefined {
	const path = join(ctx.cwd, CONFIG_DIR_NAME, name);
	return existsSync(path) ? path : undefined;
}

/**
 * `isProjectTrusted()` alone is also true for a project that Pi never asked about, and our settings file does not make
 * Pi ask.
 */
export function isTrusted(ctx: ExtensionContext): boolean {
	return (
		ctx.isProjectTrusted() &&
		(hasTrustRequiringProjectResources(ctx.cwd) || new ProjectTrustStore(getAgentDir()).get(ctx.cwd) === true)
	);
}

export function readConfigFile(path: string): string {
	const stats = statSync(path);
	if (!stats.isFile()) throw new Error("it is not a regular file");
	if (stats.size > MAX_FILE_KIB * 1024) throw new Error(`it is larger than ${MAX_FILE_KIB} KiB`);
	return new TextDecoder().decode(readFileSync(path));
}

export function userSettingsPath(): string {
	return join(getAgentDir(), SETTINGS_FILE_NAME);
}
