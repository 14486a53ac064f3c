/** Every way of reaching the emulator. Each secret contains "s3cret", so that a leak is easy to search for. */
const key = (value) => ({ type: "api_key", key: value });
const login = (access) => ({ type: "oauth", access, refresh: "s3cret-refresh", expires: 8e15 });

export function codexLogin(account, nonce = "s3cret") {
	const claims = { "https://api.openai.com/auth": { chatgpt_account_id: account } };
	return login(`eyJhbGciOiJub25lIn0.${btoa(JSON.stringify(claims))}.${nonce}`);
}

const openai = { provider: "openai", model: "gpt-6.2-sol", path: "/openai/v1", protocol: "remote-v2" };
const gateway = { model: "gpt-6.2-sol", api: "openai-responses", protocol: "responses-compact" };
const anthropic = {
	provider: "anthropic",
	model: "claude-opus-5-5",
	path: "/anthropic",
	protocol: "anthropic-compaction",
};

export const ROUTES = {
	openai: { ...openai, credential: key("sk-alice-s3cret") },
	codex: { ...openai, provider: "openai-codex", path: "/codex", credential: codexLogin("account-s3cret-alice") },
	azure: {
		...openai,
		provider: "azure",
		path: "/azure/openai/v1",
		protocol: "responses-compact",
		credential: key("sk-azure-s3cret"),
	},
	gateway: { ...gateway, provider: "gateway", path: "/gateway/v1", credential: key("sk-gateway-s3cret") },
	secondGateway: { ...gateway, provider: "second", path: "/second/v1", credential: key("sk-second-s3cret") },
	xai: {
		provider: "xai",
		model: "grok-4.7",
		path: "/xai/v1",
		protocol: "responses-compact",
		credential: key("sk-xai-s3cret"),
	},
	copilot: { ...openai, provider: "github-copilot", path: "/copilot", credential: key("sk-copilot-s3cret") },
	anthropic: { ...anthropic, credential: key("sk-claude-s3cret"), compat: { supportsMessageThreads: true } },
	anthropicLogin: { ...anthropic, credential: login("sk-ant-oat01-s3cret") },
	// Pi adapts to this login only on the official URL, so the same two features are switched off by hand.
	chatgpt: {
		...openai,
		protocol: "context-management",
		credential: login("chatgpt-s3cret-token"),
		compat: { supportsMaxOutputTokens: false, supportsMidConvoEffort: false },
		settings: { providers: { openai: { protocol: "context-management" } } },
	},
	/** Takes no `tool_choice` but "auto", and has no native compaction. */
	meta: { provider: "meta", model: "muse-spark-1.3", path: "/meta/v1", credential: key("sk-meta-s3cret") },
	/** Leaves the tools out of the prompt when `tool_choice` is "none", and has no native compaction. */
	sglang: {
		provider: "sglang",
		model: "qwen-4",
		api: "openai-responses",
		path: "/sglang/v1",
		credential: key("sk-sglang-s3cret"),
	},
	/** No adapter claims this one. */
	other: {
		provider: "other",
		model: "other-1",
		api: "anthropic-messages",
		path: "/other",
		credential: key("sk-other-s3cret"),
	},
};

export const MAIN_ROUTES = ["openai", "codex", "azure", "gateway"];
export const NATIVE_ROUTES = [...MAIN_ROUTES, "xai", "copilot", "anthropic", "anthropicLogin", "chatgpt"];
