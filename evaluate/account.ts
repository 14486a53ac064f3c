import { copyFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import { getAgentDir, ModelRuntime, resolveCliModel, SettingsManager } from "@earendil-works/pi-coding-agent";
// Pi's command line sets up its proxy with these, and its SDK does not export them.
import {
	applyHttpProxySettings,
	configureHttpDispatcher,
} from "../node_modules/@earendil-works/pi-coding-agent/dist/core/http-dispatcher.js";
import { describe } from "../src/failure.ts";
import type { PiModel } from "../src/identity/route.ts";

type PiSettings = ReturnType<SettingsManager["getGlobalSettings"]>;

/** Those of the user's settings that say how to reach a model. The others could load their code or name their files. */
const BORROWED_SETTINGS = /^(thinkingBudgets|transport|retry|httpIdleTimeoutMs|websocketConnectTimeoutMs)$/;
const PI_DEFAULT_THINKING = "medium";
const SHORTEST_SECRET = 4;

/** The user's login and model. */
export interface Account {
	runtime: ModelRuntime;
	model: PiModel;
	thinkingLevel: ThinkingLevel;
	settings: PiSettings;
	/** Notes the credentials now in force, which a refresh replaces. */
	noteSecrets(): Promise<void>;
	/** One line about an error, without any of them. */
	describe(error: unknown): string;
}

export async function openAccount(name: string, scratch: string): Promise<Account> {
	const user = SettingsManager.create(scratch, getAgentDir());
	applyHttpProxySettings(user.getGlobalSettings().httpProxy);
	configureHttpDispatcher(user.getHttpIdleTimeoutMs());

	const runtime = await openRuntime(scratch);
	const { model, thinkingLevel, error, warning } = resolveCliModel({ cliModel: name, modelRuntime: runtime });
	if (!model) throw new Error(error);
	// Pi would go on with a made-up model, whose prices and window are another's.
	if (warning) throw new Error(`Pi does not know ${name}. "pi --list-models" shows what it does`);
	if (!runtime.hasConfiguredAuth(model.provider)) {
		throw new Error(`Pi has no login for ${model.provider}. Use /login in Pi, or try --stand-in`);
	}

	const secrets = new Set<string>();
	const borrowed = Object.entries(user.getGlobalSettings()).filter(([key]) => BORROWED_SETTINGS.test(key));
	return {
		runtime,
		model,
		thinkingLevel:
			thinkingLevel ??
			user.getModelThinkingLevel(model.provider, model.id) ??
			user.getDefaultThinkingLevel() ??
			PI_DEFAULT_THINKING,
		settings: Object.fromEntries(borrowed),
		async noteSecrets() {
			const { apiKey, headers } = (await runtime.getAuth(model))?.auth ?? {};
			for (const value of [apiKey, ...Object.values(headers ?? {})]) {
				if (value && value.length >= SHORTEST_SECRET) secrets.add(value.replace(/^(Bearer|Basic) /i, ""));
			}
		},
		describe: (failure) => stripVTControlCharacters(describe(failure, secrets)),
	};
}

/**
 * The credentials are used where they are, under Pi's own lock. A refresh spends the old refresh token, so one made
 * in a copy would log the user out.
 */
function openRuntime(scratch: string): Promise<ModelRuntime> {
	const own = (name: string): string => join(getAgentDir(), name);
	const modelsStorePath = join(scratch, "models-store.json");
	if (existsSync(own("models-store.json"))) copyFileSync(own("models-store.json"), modelsStorePath);
	// Pi would create the file for someone whose key is in the environment.
	const authPath = existsSync(own("auth.json")) ? own("auth.json") : join(scratch, "auth.json");
	return ModelRuntime.create({ authPath, modelsPath: own("models.json"), modelsStorePath });
}
