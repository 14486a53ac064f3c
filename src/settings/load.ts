import { existsSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { lazy } from "../lazy.ts";
import { isTrusted, projectFile } from "./config-files.ts";
import type { Layer, Layers, Settings } from "./settings.ts";

// Most users have no file, so they do not pay for the parser.
const settingsFile = lazy(() => import("./file.ts"));

const FILE_NAME = "pi-provider-compaction.json";
const SWITCHES: Record<string, { on: Partial<Settings>; off: Partial<Settings> }> = {
	PI_PROVIDER_COMPACTION_NOTIFY: { on: { notify: true }, off: { notify: false } },
	PI_PROVIDER_COMPACTION_ENABLED: { on: { enabled: true }, off: { protocol: "none" } },
};

export async function loadSettings(
	ctx: ExtensionContext,
	listProtocols: () => Promise<string[]>,
	report: (problem: string) => void,
): Promise<Layers> {
	const paths = [join(getAgentDir(), FILE_NAME)].filter(existsSync);
	const project = projectFile(ctx, FILE_NAME);
	if (project && isTrusted(ctx)) paths.push(project);
	else if (project) report(`${project} is ignored until you trust this project with /trust.`);

	const files: Layer[] = [];
	for (const path of paths) {
		try {
			files.push(...(await (await settingsFile()).readSettingsFile(path, listProtocols, report)));
		} catch (error) {
			report(`${path} is ignored: ${error instanceof Error ? error.message : error}.`);
		}
	}
	return { files, environment: readEnvironment(report) };
}

function readEnvironment(report: (problem: string) => void): Layer[] {
	return Object.entries(SWITCHES).flatMap(([source, { on, off }]) => {
		const value = process.env[source]?.trim().toLowerCase();
		if (value === "1" || value === "true") return [{ source, values: on }];
		if (value === "0" || value === "false") return [{ source, values: off }];
		if (value) report(`${source} must be 1, true, 0 or false. It is ignored.`);
		return [];
	});
}
