import { join } from "node:path";
import { type ExtensionAPI, type ExtensionContext, getAgentDir, parseArgs } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { Value } from "typebox/value";
import { isTrusted, projectFile, readConfigFile } from "./config-files.ts";

const FILE_NAME = "compaction-policy.json";
const MAX_SELECTOR_LENGTH = 512;
const Policy = Type.Object({ models: Type.Array(Type.Unknown()) });

/** Where the user told pi-compactor to use a model of its own, if anywhere. This follows pi-compactor's rules. */
export function findOverride(pi: ExtensionAPI, ctx: ExtensionContext): string | undefined {
	let answer: boolean | undefined;
	pi.events.emit("pi-compactor:resolve-model-policy", {
		context: ctx,
		respond: (hasOverride: boolean): void => {
			answer = hasOverride;
		},
	});
	if (answer === false) return undefined;
	return findSource(ctx) ?? (answer ? "pi-compactor" : undefined);
}

function findSource(ctx: ExtensionContext): string | undefined {
	// The flag is pi-compactor's: registering it again is a conflict, and `getFlag` sees only one's own.
	const flag = parseArgs(process.argv.slice(2)).unknownFlags.get("compaction-model");
	if (typeof flag === "string" && flag.trim()) return isSelector(flag) ? "--compaction-model" : undefined;

	const project = projectFile(ctx, FILE_NAME);
	for (const path of [...(project && isTrusted(ctx) ? [project] : []), join(agentDir(ctx), FILE_NAME)]) {
		const models = readModels(path);
		if (models) return models.some(isSelector) ? path : undefined;
	}
	return undefined;
}

function agentDir(ctx: ExtensionContext): string {
	const aboveSessions = /^(.+)[\\/]sessions[\\/]--[^\\/]*--$/.exec(ctx.sessionManager.getSessionDir())?.[1];
	return process.env.PI_COMPACTOR_AGENT_DIR || aboveSessions || getAgentDir();
}

function readModels(path: string): unknown[] | undefined {
	try {
		const policy: unknown = JSON.parse(readConfigFile(path));
		return Value.Check(Policy, policy) ? policy.models : undefined;
	} catch {
		// pi-compactor skips such a file in silence, so it is no override.
		return undefined;
	}
}

function isSelector(value: unknown): boolean {
	return typeof value === "string" && value.trim() !== "" && value.trim().length <= MAX_SELECTOR_LENGTH;
}
