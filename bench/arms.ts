import { getModel } from "@earendil-works/pi-ai/compat";
import { ROUTES } from "../test/support/routes.ts";
import { tokens } from "./report.ts";

export const ROUTE_NAMES = {
	codex: "Codex",
	openai: "OpenAI key",
	anthropic: "Claude",
	completions: "GLM",
};

/** A route with its model from Pi's catalogue, on the model's own window unless another is given. */
export function setupOf({ route, window, ...arm }, seed = 0) {
	const model = getModel(ROUTES[route].provider, ROUTES[route].model);
	return { route, model: { ...model, contextWindow: window ?? model.contextWindow }, seed, ...arm };
}

/** Plays conversations with and without the extension, and returns the accounts in their order. */
export async function besidePi(play, conversations, { settings, ...row }) {
	const playAll = (arm) => Promise.all(conversations.map((one, seed) => play(one, setupOf({ ...row, ...arm }, seed))));
	const [alone, ours] = await Promise.all([playAll({ alone: true }), playAll({ settings })]);
	return { alone, ours };
}

export function labelOf(row) {
	return `${ROUTE_NAMES[row.route]}, ${tokens(setupOf(row).model.contextWindow)}`;
}

export function settingsLabel(settings = {}) {
	const parts = Object.entries(settings).map(([key, value]) => `\`"${key}": ${JSON.stringify(value)}\``);
	return parts.join(", ") || "Defaults";
}
