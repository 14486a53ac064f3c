/** For each provider that reads its own checkpoints, the domains at which it does. */
export type VendorDomains = Readonly<Record<string, readonly string[]>>;

export const VENDOR_DOMAINS: VendorDomains = {
	openai: ["api.openai.com"],
	"openai-codex": ["chatgpt.com"],
	azure: ["openai.azure.com", "cognitiveservices.azure.com", "ai.azure.com"],
	xai: ["api.x.ai"],
	"github-copilot": ["githubcopilot.com", "ghe.com"],
	anthropic: ["api.anthropic.com"],
};

/** Whether a request goes straight to the provider's own service. A gateway may drop a checkpoint and still answer. */
export function isVendorUrl(domains: VendorDomains, provider: string, url: string): boolean {
	const host = `.${new URL(url).hostname}`;
	return Object.hasOwn(domains, provider) && (domains[provider] ?? []).some((domain) => host.endsWith(`.${domain}`));
}
