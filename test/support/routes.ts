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

/** A provider that has no native compaction, on a backend of its own. */
const summaryRoute = (backend, provider, model, suffix = "") => ({
	provider,
	model,
	path: `/${backend}${suffix}`,
	credential: key(`sk-${backend}-s3cret`),
});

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
	meta: summaryRoute("meta", "meta", "muse-spark-1.3", "/v1"),
	/** Leaves the tools out of the prompt when `tool_choice` is "none", and has no native compaction. */
	sglang: { ...summaryRoute("sglang", "sglang", "qwen-4", "/v1"), api: "openai-responses" },
	completions: summaryRoute("zai", "zai", "glm-5.3", "/v4"),
	google: summaryRoute("google", "google", "gemini-4-argon", "/v1beta"),
	vertex: summaryRoute("vertex", "google-vertex", "gemini-4-argon", "/v1"),
	interactions: {
		...summaryRoute("ultra", "google-ai-ultra", "gemini-helium", "/v1beta"),
		credential: login("ya29.s3cret"),
		// The plan has no prices, so on loopback it would pass for a local server.
		settings: { prepareAhead: true },
	},
	bedrock: {
		...summaryRoute("bedrock", "amazon-bedrock", "us.anthropic.claude-opus-5-5"),
		// The emulator does not speak HTTP/2.
		credential: { ...key("sk-bedrock-s3cret"), env: { AWS_BEDROCK_FORCE_HTTP1: "1" } },
	},
	mistral: summaryRoute("mistral", "mistral", "mistral-medium-latest"),
	radius: summaryRoute("radius", "radius", "deepseek-v4.1-flash", "/v1"),
	openrouterClaude: summaryRoute("openrouter", "openrouter", "anthropic/claude-opus-5.5"),
	/** Reading its cache costs as much as fresh input. */
	cerebras: summaryRoute("cerebras", "cerebras", "gpt-oss-120b", "/v1"),
	/** Refuses a user message straight after a tool's, and Pi knows it. */
	alternating: {
		...summaryRoute("alternating", "alternating", "alternating-1", "/v1"),
		api: "openai-completions",
		compat: { requiresAssistantAfterToolResult: true },
	},
	/** Like llama.cpp's server. Give the emulator `slots: 1` to make it queue. */
	local: {
		...summaryRoute("local", "local", "qwen-4-gguf", "/v1"),
		api: "openai-completions",
		cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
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
/** One route for each API on which Pi's provider has no native compaction. */
export const SUMMARY_ROUTES = [
	"completions",
	"google",
	"vertex",
	"interactions",
	"bedrock",
	"mistral",
	"radius",
	"openrouterClaude",
];
