import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assistant, user } from "../support/history.ts";
import { ORDERS, replacesInPayload } from "../support/other-extensions.ts";
import { startPi } from "../support/pi.ts";
import { ask, askAll, find, idsIn, startWith, toolUse } from "../support/recall.ts";
import { readIn } from "../support/requests.ts";
import { filler } from "../support/work-tool.ts";

const KEY_LINES = Array.from({ length: 900 }, (_, index) => `KEYLINE${index}${"q".repeat(50)}`).join("\n");
const PEM = `-----BEGIN PRIVATE KEY-----\n${KEY_LINES}\n-----END PRIVATE KEY-----`;
/** It knows a block only by both of its ends, so it misses one that was clipped. */
const BLOCK = /-----BEGIN PRIVATE KEY-----[^"]*?-----END PRIVATE KEY-----/g;

const editsContext = (edit) => (api) => api.on("context", ({ messages }) => ({ messages: edit(messages) }));
const replacesInContext = (pattern, text) =>
	editsContext((messages) => JSON.parse(JSON.stringify(messages).replace(pattern, text)));
const REDACTORS = { context: replacesInContext(BLOCK, "[a key]"), payload: replacesInPayload(BLOCK, "[a key]") };

for (const [hook, redactor] of Object.entries(REDACTORS)) {
	for (const order of ORDERS) {
		test(`a ${hook} redactor installed ${order} us since the compaction gets each entry whole`, async (t) => {
			const fill = (manager) => ({
				prompt: user(manager, `Deploy with this: ${PEM} Thanks.`),
				read: toolUse(manager, { path: "deploy.pem" }, `The gannet key:\n${PEM}`),
				write: toolUse(manager, { content: PEM }, "The puffin is saved."),
			});
			const { pi, ids } = await startWith(t, fill, { window: 200_000 });
			await pi.restart({ [order]: [redactor] });

			const entries = [ids.prompt, ...Object.values(ids.read), ...Object.values(ids.write)];
			const queries = ["deploy", "gannet", "puffin", "content"].map((query) => ({ query }));
			const answers = await askAll(pi, [...queries, ...entries.map((id) => ({ id }))]);
			for (const text of answers) assert.match(text, /\[a key\]/);
			await askAll(pi, [
				{ id: ids.prompt, offset: 5000 },
				{ id: ids.read.result, query: "BEGIN PRIVATE" },
			]);
			assert.doesNotMatch(pi.emulator.last().raw, /KEYLINE|qqqq/);
		});
	}
}

describe("text that a redactor removes", () => {
	const fill = (manager) => [
		user(manager, "The vault opens with hunter2."),
		toolUse(manager, { password: "hunter2" }, "The vault is open."),
		...Array.from({ length: 7 }, (_, index) => user(manager, `hunter2 ${index}`)),
	];
	const after = [replacesInContext(/hunter2/g, "[redacted]")];

	test("gets the same answer as text that was never there", async (t) => {
		const { pi } = await startWith(t, fill, { after });
		for (const request of [{ query: "" }, { query: "vault " }, { query: "vault ", offset: 2 }]) {
			const guesses = ["hunter", "hunger"].map((guess) => ({ ...request, query: request.query + guess }));
			const [right, wrong] = await askAll(pi, guesses);
			assert.equal(right, wrong.replace("hunger", "hunter"));
		}
	});

	test("is not reported as a match in context", async (t) => {
		const { pi } = await startWith(t, fill, { after });
		assistant(pi.session.sessionManager, "It is hunter2.");
		assert.match(await ask(pi, { query: "hunter" }), /^Nothing matches/);
	});
});

test("an entry that a hook drops is neither a hit nor a page, and is not shown beside its call", async (t) => {
	const drops = editsContext((messages) => messages.filter((message) => !JSON.stringify(message).includes("PRIVATE")));
	const fill = (manager) => toolUse(manager, { command: "count herons" }, "PRIVATE 41");
	const { pi, ids } = await startWith(t, fill, { after: [drops] });
	const answers = await askAll(pi, [{ query: "herons 41" }, { id: ids.call }, { id: ids.result }]);
	assert.deepEqual(idsIn(answers[0]), [ids.call]);
	assert.match(answers[2], /withheld/);
	assert.doesNotMatch(answers.join(), /PRIVATE/);
});

test("a rule that the model saw before a pruner dropped it is still recalled", async (t) => {
	const pruned = new Set();
	const pruner = editsContext((messages) => messages.filter(({ timestamp }) => !pruned.has(timestamp)));
	const pi = await startPi(t, { after: [pruner], emulator: { remember: () => "Nothing much." } });
	await pi.prompt(`Start. ${filler(400)}`);
	await pi.prompt("Never feed the albatross.");
	const rule = pi.branch.findLast(({ message }) => message?.role === "user");
	pruned.add(rule.message.timestamp);
	assert.doesNotMatch(readIn(await pi.prompt()), /albatross/);
	await pi.chat(3);
	await pi.compact();

	assert.deepEqual(await find(pi, "albatross"), [rule.id]);
	assert.match(await ask(pi, { id: rule.id }), /Never feed the albatross/);
});
