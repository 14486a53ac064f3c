import { isSameBackend, modelName, type PiModel } from "../src/identity/route.ts";
import { builtInAdapters } from "../src/protocols/index.ts";
import { whyNotThroughGateway } from "../src/protocols/providers.ts";
import { isVendorUrl, VENDOR_DOMAINS } from "../src/protocols/vendors.ts";
import type { Settings } from "../src/settings/settings.ts";
import type { Account } from "./account.ts";
import type { Options } from "./options.ts";

/** One way of carrying the conversation to the questions. */
export interface Arm {
	name: string;
	form: "whole" | "pi" | "summary" | "checkpoint";
	/** The extension's settings file. Without one the extension is not loaded. */
	settings?: Partial<Settings>;
	/** The model that compacts, where that is not the one that answers. */
	compactor?: PiModel;
	/** Why this route cannot run it. */
	notApplicable?: string | undefined;
}

export function listArms(account: Account, { protocol, standIn, compactionModel }: Options): Arm[] {
	const notApplicable = whyNoCheckpoint(account, protocol, standIn);
	const summary = { form: "summary", settings: { protocol: "summary", recall: false } } satisfies Partial<Arm>;
	const checkpoint = {
		form: "checkpoint",
		settings: { protocol, recall: false },
		notApplicable,
	} satisfies Partial<Arm>;
	const arms: Arm[] = [
		{ name: "uncompacted", form: "whole" },
		{ name: "Pi alone", form: "pi" },
		{ name: "summary", ...summary },
		{ name: "checkpoint", ...checkpoint },
		{ name: "summary + recall", ...summary, settings: { ...summary.settings, recall: true } },
		{ name: "checkpoint + recall", ...checkpoint, settings: { ...checkpoint.settings, recall: true } },
	];
	if (!compactionModel) return arms;

	const compactor = findCompactor(account, compactionModel);
	const byCompactor = [summary, checkpoint].map((arm) => ({
		...arm,
		name: `${arm.form} by ${compactor.id}`,
		settings: { ...arm.settings, compactionModel: modelName(compactor) },
		compactor,
	}));
	return [...arms, ...byCompactor];
}

function whyNoCheckpoint({ model, runtime }: Account, protocol: string, standIn: boolean): string | undefined {
	const { provider, api, id: modelId } = model;
	const named = builtInAdapters.filter(({ id }) => protocol === "auto" || id === protocol);
	if (named.length === 0) {
		throw new Error(`--protocol must be one of ${[...new Set(builtInAdapters.map(({ id }) => id))].join(", ")}`);
	}
	const route = { provider, api, modelId, subscription: runtime.isUsingOAuth(provider) };
	const claims = named
		.filter(({ apis }) => apis.includes(api))
		.map((adapter) => ({ id: adapter.id, ...adapter.claims(route) }));
	const usable = claims.find((claim) => "priority" in claim && (claim.priority > 0 || protocol !== "auto"));
	if (!usable) return claims.find((claim) => "reason" in claim)?.reason ?? "this provider offers no checkpoint";
	const risk = whyNotThroughGateway(usable.id, protocol);
	if (!risk || standIn || isVendorUrl(VENDOR_DOMAINS, provider, model.baseUrl)) return undefined;
	return `a gateway may drop it; if yours passes it on, give --protocol ${usable.id}`;
}

/** The extension would fall back to the session's model, and the arm would measure the wrong one. */
function findCompactor(account: Account, name: string): PiModel {
	const { model, runtime } = account;
	const found = runtime.getModels(model.provider).find((other) => other.id === name || modelName(other) === name);
	if (found && isSameBackend(found, model) && found.id !== model.id) return found;
	throw new Error(`--compaction-model must be another model on the provider, API and endpoint of ${modelName(model)}`);
}
