import { checkpointItem } from "../emulator/responses.ts";
import { exchange } from "./history.ts";
import { ROUTES } from "./routes.ts";

/** Synthetic sessions, written from descriptions of other extensions' formats. No real user's file is behind them. */
const ORIGINS = {
	openai: { api: "openai-responses", issuer: "openai alice" },
	codex: { api: "openai-codex-responses", issuer: "codex account-s3cret-alice" },
	azure: { api: "azure-openai-responses", issuer: "azure azure" },
};

const NIJARU = "pi-provider-compaction/openai-responses";
const nijaru = (version, { provider, api, model, window, baseUrl }, identity = {}) => ({
	...{ type: NIJARU, version, provider, api, model, output: window },
	...(version > 1 && { protocol: api.includes("codex") ? "remote-v2" : "responses-compact" }),
	...(version > 1 && { identity: { endpoint: baseUrl, ...identity } }),
});
const narumitw = (version, protocol, { provider, api, model, window }) => ({
	...{ kind: "pi-codex-remote-compaction", version, checkpointId: "id-1", provider, api, modelId: model, protocol },
	...{ replacementHistory: window, keptMessageFingerprints: [], createdAt: "2026-10-01T00:00:00Z" },
});
const algal = (version, { provider, api, model, window }) => ({
	version,
	provider: version === 1 ? "openai-responses-compact" : "openai-responses-compaction",
	modelKey: `${provider}:${api}:${model}`,
	replacementHistory: window,
});
const keyOf = ({ provider, api, model }) => ({ provider, api, id: model });

const NARUMITW_PLACEHOLDER = "Checkpoint id-1 is held elsewhere.";
const FORK_PLACEHOLDER = "[Remote Responses compaction checkpoint]";

/** A format with no `placeholder` has a real summary. Unless `prefix`, its checkpoint covers the kept tail too. */
export const FORMATS = {
	"nijaru 1": {
		route: "openai",
		placeholder: "This context was compacted using an API.",
		details: (at) => nijaru(1, at),
	},
	"nijaru 2": { route: "codex", details: (at) => nijaru(2, at, { accountId: "account-s3cret-alice" }) },
	"nijaru 3": {
		route: "azure",
		prefix: true,
		details: (at) => ({
			...nijaru(3, at, { azureApiVersion: "v1", azureDeployment: at.model }),
			coverage: { kind: "summarized-prefix", firstKeptEntryId: at.firstKeptEntryId, sourceLeafId: at.leafId },
		}),
	},
	"narumitw 1": {
		route: "codex",
		placeholder: NARUMITW_PLACEHOLDER,
		details: (at) => narumitw(1, "remote-compaction-v2", at),
	},
	"narumitw 2 and tian.zuo": {
		route: "azure",
		placeholder: NARUMITW_PLACEHOLDER,
		details: (at) => narumitw(2, "responses-compact", at),
	},
	"narumitw 3": {
		route: "openai",
		placeholder: NARUMITW_PLACEHOLDER,
		details: (at) => ({
			...narumitw(3, "context-management", at),
			profile: "openai-responses-v1",
			replacementHistory: [
				at.window.at(-1),
				{ type: "message", role: "assistant", content: [{ type: "output_text", text: "OK." }] },
			],
		}),
	},
	Criogaid: {
		route: "openai",
		placeholder: NARUMITW_PLACEHOLDER,
		details: (at) => ({
			...narumitw(1, "remote-compaction-v2", at),
			kind: "pi-codex-compaction",
			baseUrl: `${at.baseUrl}/`,
		}),
	},
	"algal 1": {
		route: "openai",
		details: (at) =>
			algal(1, {
				...at,
				window: at.window.map((item) => (item.type ? { ...item, type: "compaction_summary" } : item)),
			}),
	},
	"algal 2": { route: "codex", details: (at) => ({ remoteCompaction: algal(2, at) }) },
	"algal 2 without a summary": {
		route: "openai",
		placeholder: "OpenAI remote compaction applied for openai/gpt-6.2-sol.",
		details: (at) => ({ remoteCompaction: algal(2, at) }),
	},
	"angribot 0.8": {
		route: "codex",
		placeholder: FORK_PLACEHOLDER,
		details: (at) => ({
			remoteCompaction: { version: 2, modelKey: keyOf(at), replacementHistory: at.window.slice(-1) },
		}),
	},
	"angribot, later": {
		route: "openai",
		placeholder: FORK_PLACEHOLDER,
		details: (at) => ({
			nativeReplayCheckpoint: {
				format: "native-replay-checkpoint/1",
				producer: { modelKey: keyOf(at) },
				replacementHistory: at.window,
			},
		}),
	},
};

/** Options for `startPi` with a session that `format` has compacted `rounds` times, and the facts planted in it. */
export function foreignSession(format, { exchanges = 4, rounds = 1, edit = (details) => details } = {}) {
	const { route, prefix, placeholder, details } = format;
	const { provider, model, path } = ROUTES[route];
	const facts = [];
	const seed = (manager, emulator) => {
		const add = () => exchange(manager, facts[facts.push(`PAST-${facts.length + 1}`) - 1]);
		for (let round = 0; round < rounds; round++) {
			for (let count = 0; count < exchanges; count++) add();
			const summarised = facts.join(" ");
			const firstKeptEntryId = add();
			const sealed = { memory: prefix ? summarised : facts.join(" "), tokens: 200 };
			const retained = { role: "user", content: [{ type: "input_text", text: "An old prompt." }] };
			const window = [retained, checkpointItem(emulator, ORIGINS[route].issuer, sealed)];
			const at = { ...ORIGINS[route], provider, model, window, baseUrl: emulator.url + path };
			const saved = details({ ...at, firstKeptEntryId, leafId: manager.getLeafId() });
			manager.appendCompaction(placeholder ?? `## Goal\n${summarised}`, firstKeptEntryId, 9000, edit(saved), true);
		}
		for (let count = 0; count < 4; count++) add();
		manager.appendModelChange(provider, model);
	};
	return { options: { route, seed }, facts };
}
