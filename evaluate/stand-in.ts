import type { ExtensionFactory } from "@earendil-works/pi-coding-agent";
import { type ScriptedProvider, scriptModel } from "./stand-in-model.ts";

const WINDOW = 1_000_000;

interface Home {
	env: NodeJS.ProcessEnv;
	remove(): void;
}

/**
 * Starts the tests' emulator, and moves this process to a scratch home that knows no other provider. Resolves with the
 * extension, set to take the emulator for the vendors themselves and not for a gateway.
 */
export async function startStandIn(): Promise<ExtensionFactory> {
	// By URL, which keeps the tests' unannotated code out of the type check.
	const fromTests = (path: string): string => new URL(`../test/${path}`, import.meta.url).href;
	const { Emulator } = await import(fromTests("emulator/index.ts"));
	const { Home } = await import(fromTests("support/home.ts"));

	const emulator: ScriptedProvider = await Emulator.start();
	scriptModel(emulator, { summary: 0.25, checkpoint: 0.5, unpromptedSearches: 8 });
	const home: Home = new Home(emulator, { window: WINDOW });
	process.on("exit", () => home.remove());

	const { env } = home;
	for (const name of Object.keys(process.env)) delete process.env[name];
	Object.assign(process.env, env);
	return (await import(fromTests("support/extension.ts"))).default;
}
