import {
	type Api,
	type AssistantMessage,
	contentText,
	createAssistantMessageEventStream,
	fauxAssistantMessage,
	getSystemMessageText,
	type Model,
	type SimpleStreamOptions,
	type TranscriptContext,
} from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export function registerMemoProvider(pi: ExtensionAPI): void {
	const cost = { input: 1, output: 4, cacheRead: 0, cacheWrite: 0 };
	pi.registerProvider("memo", {
		api: "memo-chat",
		baseUrl: process.env.MEMO_URL ?? "http://127.0.0.1:8787",
		apiKey: "$MEMO_KEY",
		models: [
			{ id: "memo-1", name: "Memo", reasoning: false, input: ["text"], cost, contextWindow: 60_000, maxTokens: 4000 },
		],
		streamSimple(model, context, options) {
			const stream = createAssistantMessageEventStream();
			const reply = (text: string): AssistantMessage => ({
				...fauxAssistantMessage(text),
				api: model.api,
				provider: model.provider,
				model: model.id,
			});
			chat(model, context, options).then(
				(text) => stream.push({ type: "done", reason: "stop", message: reply(text) }),
				(error: Error) => {
					const failed: AssistantMessage = { ...reply(""), stopReason: "error", errorMessage: error.message };
					stream.push({ type: "error", reason: "error", error: failed });
				},
			);
			return stream;
		},
	});
}

/** Compaction needs an API to honour `onPayload` and `fetch`, as Pi's own do. */
async function chat(
	model: Model<Api>,
	{ messages }: TranscriptContext,
	options?: SimpleStreamOptions,
): Promise<string> {
	const lines = messages.map((message) => ({
		from: message.role,
		text: message.role === "system" ? getSystemMessageText(message) : contentText(message.content),
	}));
	const payload = { model: model.id, lines };
	const body = JSON.stringify((await options?.onPayload?.(payload, model)) ?? payload);
	const response = await (options?.fetch ?? fetch)(`${model.baseUrl}/chat`, {
		method: "POST",
		headers: { authorization: `Bearer ${options?.apiKey}`, "content-type": "application/json" },
		body,
		signal: options?.signal,
	});
	if (!response.ok) throw new Error(await response.text());
	return ((await response.json()) as { text: string }).text;
}
