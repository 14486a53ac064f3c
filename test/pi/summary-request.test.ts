import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { cachedShare } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";
import { assertRecalls, refusals } from "../support/requests.ts";
import { until } from "../support/until.ts";

const SECTIONS = ["Goal", "Constraints & Preferences", "Progress", "Key Decisions", "Next Steps", "Critical Context"];

describe("a reply that carries on with the task is not saved as the summary", () => {
	const replies = {
		"prose and a shell block": "Carrying on with the build.\n\n```sh\n# install first\nnpm ci\n```",
		"a heading of its own": "## Plan\nCarrying on with the build.",
		"two of the sections": "## Goal\nCarrying on with the build.\n\n## Next Steps\n1. Run it.",
		"the sections' names in a sentence": `Carrying on with the build, and not with ${SECTIONS.join(", ")}.`,
	};
	for (const [name, text] of Object.entries(replies)) {
		for (const route of ["openai", "completions"]) {
			test(`${name}, on ${route}`, async (t) => {
				const pi = await startPi(t, { route });
				const facts = await pi.work(1, 9000).then(() => pi.chat());
				pi.emulator.fail("summary", { answer: { text } });
				const { summary } = await pi.compact();
				assert.equal(pi.emulator.all("summary").length, 1);
				assert.doesNotMatch(summary, /Carrying on/);
				await pi.use("other");
				await assertRecalls(pi, [...facts, "TASK-1"]);
			});
		}
	}

	test("in a signed block, on anthropic", async (t) => {
		const pi = await startPi(t, { route: "anthropic" });
		const facts = await pi.chat();
		const content = replies["prose and a shell block"];
		const spoil = (event) =>
			event.content_block ? { ...event, content_block: { ...event.content_block, content } } : event;
		pi.emulator.fail("native", { rewrite: ({ events }) => ({ events: events.map(spoil) }) });
		assert.doesNotMatch((await pi.compact()).summary, /Carrying on/);
		await assertRecalls(pi, facts);
		assert.deepEqual(refusals(pi), []);
	});
});

describe("a summary with the sections is saved, whatever their markup", () => {
	const markups = {
		bold: (name) => `**${name}**`,
		"bold with a colon": (name) => `**${name}:**`,
		"numbered capitals": (name, index) => `${index + 1}. ${name.toUpperCase()}`,
		"a plain label": (name) => `${name.replace("&", "and")}:`,
		underlined: (name) => `${name}\n${"-".repeat(name.length)}`,
		"deep headings, one of them missing": (name, index) => (index === 3 ? "" : `#### ${name}`),
	};
	for (const [name, heading] of Object.entries(markups)) {
		test(name, async (t) => {
			const pi = await startPi(t);
			await pi.chat();
			const text = SECTIONS.map((section, index) => `${heading(section, index)}\nSomething true.`).join("\n\n");
			pi.emulator.fail("summary", { answer: { text } });
			assert.ok((await pi.compact()).summary.startsWith(text));
			assert.deepEqual(pi.emulator.all("transcript"), []);
		});
	}
});

for (const route of [
	"openai",
	"codex",
	"azure",
	"copilot",
	"xai",
	"gateway",
	"meta",
	"sglang",
	"completions",
	"other",
]) {
	test(`on ${route} the summary request is accepted, reads the cache, and disowns its instruction`, async (t) => {
		const pi = await startPi(t, { route, settings: { maxRetries: 0 } });
		// Results that Pi's summariser would read whole, so that a transcript is never the cheaper way.
		await pi.work(12, 1900);
		await pi.compact();

		assert.deepEqual(pi.emulator.all("transcript"), []);
		const request = pi.emulator.last("summary");
		assert.equal(request.error, undefined);
		assert.ok(cachedShare(request) > 0.9, `${cachedShare(request)} came from the cache`);
		assert.deepEqual(request.body.tool_choice, route === "openai" ? "none" : pi.emulator.last().body.tool_choice);
		assertDisowned(request.lines.findLast(({ role }) => role === "user").text);
	});
}

/** Otherwise a model can record "call no tool" as one of the user's rules. */
function assertDisowned(instruction) {
	assert.match(instruction, /\bnot\b[^.]*\buser\b/i);
	assert.match(instruction, /leave (it|this\b[^.]*) out|omit (it|this)|not (mention|record|include) (it|this)/i);
}

for (const route of ["anthropic", "anthropicLogin"]) {
	for (const wish of [undefined, "Keep the paths."]) {
		test(`on ${route} the summariser is told to call no tool, ${wish ? "with" : "without"} instructions`, async (t) => {
			const pi = await startPi(t, { route });
			await pi.work(4, 4000);
			assert.ok((await pi.compact(wish)).details.checkpoint);
			const { instructions = "" } = pi.emulator.last("native").body.compaction;
			assert.match(instructions, /\b(no|not|never)\b[^.]*\btools?\b/i);
			assert.ok(instructions.includes(wish ?? "Next Steps"));
		});
	}
}

describe("the instruction states the size, and the output cap has room for it", () => {
	const paths = {
		summary: { route: "completions" },
		transcript: { route: "completions", models: { completions: { promptCache: { short: 0.001 } } } },
		native: { route: "anthropic" },
	};
	for (const [kind, setup] of Object.entries(paths)) {
		test(`in a ${kind} request`, async (t) => {
			const pi = await startPi(t, setup);
			await pi.work(12, 1900);
			assert.ok((await pi.compact("Keep the paths.")).fromHook);
			const { raw, body } = pi.emulator.last(kind);
			const size = Number(
				/The user is waiting for this reply. Use about ([\d,]+) tokens/.exec(raw)[1].replace(",", ""),
			);
			assert.ok(size >= 200 && size <= 3000, `${size}`);
			assert.ok((body.max_tokens ?? body.max_completion_tokens) >= 2 * size);
			assert.match(raw, /quoted word for word.*Keep the paths\./);
		});
	}
});

describe("a summary with translated headings is saved at the first attempt", () => {
	const headings = ["Ziel", "Vorgaben & Wünsche", "Fortschritt", "Entscheidungen", "Nächste Schritte", "Kontext"];
	const text = headings.map((name) => `## ${name}\nEtwas Wahres.`).join("\n\n");
	const translate = (event) =>
		event.content_block ? { ...event, content_block: { ...event.content_block, content: text } } : event;
	for (const [route, kind, fault] of [
		["openai", "summary", { answer: { text } }],
		["anthropic", "native", { rewrite: ({ events }) => ({ events: events.map(translate) }) }],
	]) {
		test(`on ${route}`, async (t) => {
			const pi = await startPi(t, { route });
			await pi.chat();
			pi.emulator.fail(kind, fault);
			const { summary, details } = await pi.compact("Auf Deutsch.");
			assert.ok(summary.startsWith(text) && details.checkpoint);
			assert.deepEqual(pi.emulator.all("transcript"), []);
		});
	}
});

test("a model that refuses a user message after a tool's, unknown to Pi, refuses no summary", async (t) => {
	const models = { alternating: { compat: { requiresAssistantAfterToolResult: false } } };
	const pi = await startPi(t, { route: "alternating", models });
	await pi.work(44, 4000);
	await until(() => pi.emulator.all("summary")[0]?.usage || pi.emulator.rejected().length > 0);
	assert.ok(pi.emulator.last("summary").lines.some(({ role }) => role === "tool"));
	assert.deepEqual(refusals(pi), []);
});
