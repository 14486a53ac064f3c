import type { Adapter } from "pi-provider-compaction/adapter";
import { Type } from "typebox";
import { Value } from "typebox/value";

const State = Type.Object({ memo: Type.String({ minLength: 1 }) });
const Folded = Type.Object({ ...State.properties, tokensIn: Type.Number(), tokensOut: Type.Number() });
const Body = Type.Object({ lines: Type.Array(Type.Object({ text: Type.Optional(Type.String()) })) });

export const memoAdapter: Adapter = {
	contract: 1,
	id: "memo-fold",
	apis: ["memo-chat"],
	summary: { kind: "none" },

	claims: () => ({ priority: 1 }),

	identify: ({ body }) => ({ model: String(body.model) }),

	buildRequest: ({ url, headers, body }, { instructions }) => ({
		url: new URL("fold", url).href,
		headers,
		body: { ...body, ...(instructions && { focus: instructions }) },
	}),

	validateResponse({ reply }) {
		if (!("json" in reply) || !Value.Check(Folded, reply.json))
			return { ok: false, message: "the reply holds no memo" };
		const { memo, tokensIn: input, tokensOut: output } = reply.json;
		return { ok: true, state: { memo }, tokens: output, usage: { input, output, cacheRead: 0, cacheWrite: 0 } };
	},

	projectReplay({ payload, summaryText, state }) {
		if (!Value.Check(State, state) || !Value.Check(Body, payload)) return undefined;
		if (payload.lines.filter((line) => line.text === summaryText).length !== 1) return undefined;
		return { ...payload, lines: payload.lines.map((line) => (line.text === summaryText ? state : line)) };
	},

	isRefusal: (text) => text.includes("memo expired"),
};
