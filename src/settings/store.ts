import { existsSync } from "node:fs";
import type { ExtensionContext, ModelRegistry } from "@earendil-works/pi-coding-agent";
import type { PiModel } from "../identity/route.ts";
import { lazy } from "../lazy.ts";
import { isTrusted, projectFile, SETTINGS_FILE_NAME, userSettingsPath } from "./config-files.ts";
import type { Checks } from "./file.ts";
import { type Layer, type Layers, layersFor, type Settings, settingsFor } from "./settings.ts";

// Most users have no file, so they do not pay for the parser.
const settingsFile = lazy(() => import("./file.ts"));
const scopes = lazy(() => import("./scopes.ts"));

interface Sources extends Checks {
	ctx: ExtensionContext;
	report(problem: string): void;
}

const SWITCHES: Record<string, { on: Partial<Settings>; off: Partial<Settings> }> = {
	PI_PROVIDER_COMPACTION_NOTIFY: { on: { notify: true }, off: { notify: false } },
	PI_PROVIDER_COMPACTION_ENABLED: { on: { enabled: true }, off: { protocol: "none" } },
};

/** The settings files and the environment, as last read. */
export class SettingsStore {
	layers: Layers = { files: [], environment: [] };
	readonly #sources: Sources;

	constructor(sources: Sources) {
		this.#sources = sources;
	}

	async reload(): Promise<void> {
		const { ctx, report } = this.#sources;
		this.layers = { files: await readFiles(this.#sources), environment: readEnvironment(report) };
		for (const { source, scope } of this.layers.files) {
			if (scope === undefined || isKnownScope(scope, ctx.modelRegistry)) continue;
			const nearest = (await scopes()).findNearestScope(scope, ctx.modelRegistry.getAll());
			const hint = nearest ? ` The nearest is "${nearest}".` : "";
			report(`${source}: "providers.${scope}" names no provider or model.${hint}`);
		}
	}

	for(model: PiModel | undefined): Settings {
		return settingsFor(this.layers, model);
	}

	/** Whether the user gave this key a value, even if it is the default's. */
	isSet(key: keyof Settings, model: PiModel | undefined): boolean {
		return layersFor(this.layers, model).some(({ values }) => key in values);
	}
}

async function readFiles({ ctx, report, ...checks }: Sources): Promise<Layer[]> {
	const paths = [userSettingsPath()].filter(existsSync);
	const project = projectFile(ctx, SETTINGS_FILE_NAME);
	if (project && isTrusted(ctx)) paths.push(project);
	else if (project) report(`${project} is ignored until you trust this project with /trust.`);

	const files: Layer[] = [];
	for (const path of paths) {
		try {
			files.push(...(await (await settingsFile()).readSettingsFile(path, checks, report)));
		} catch (error) {
			report(`${path} is ignored: ${error instanceof Error ? error.message : error}.`);
		}
	}
	return files;
}

function isKnownScope(scope: string, registry: ModelRegistry): boolean {
	const [provider = "", ...id] = scope.split("/");
	return (id.length > 0 ? registry.find(provider, id.join("/")) : registry.getProvider(provider)) !== undefined;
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
