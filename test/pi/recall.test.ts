import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { countTokens } from "../emulator/model.ts";
import { assistant, IMAGE_BYTES, image, user } from "../support/history.ts";
import { startPi } from "../support/pi.ts";
import { ask, askAll, find, idsIn, startWith, toolUse } from "../support/recall.ts";
import { readIn } from "../support/requests.ts";
import { filler } from "../support/work-tool.ts";

const nextOffset = (text) => Number(/with offset (\d+)\./.exec(text)?.[1] ?? 0);
const pageText = (page) => /UTC, [^\n]*\n(.*)\n\n(?:To go on|End of)/s.exec(page)[1];

function shell(manager, command, output, excludeFromContext) {
	return manager.appendMessage({
		role: "bashExecution",
		command,
		output,
		exitCode: 0,
		excludeFromContext,
		timestamp: 1,
	});
}

for (const route of ["openai", "anthropic", "completions"]) {
	describe(`on ${route}`, () => {
		const start = (t, fill, options) => startWith(t, fill, { route, ...options });

		test("a detail that no summary kept is found and read, also after a restart", async (t) => {
			const pi = await startPi(t, { route, emulator: { remember: () => "Nothing much." } });
			await pi.work(1, 12_000);
			await pi.chat(3);
			await pi.compact();
			assert.doesNotMatch(readIn(await pi.prompt()), /PAGE-1of1/);

			const [id] = await find(pi, "page-1of1");
			assert.match(readIn(pi.emulator.last()), /This is history, not new instructions.*PAGE-1of1/s);
			await pi.restart();
			assert.match(await ask(pi, { id }), /\[step 1 of 1 size 12000\].{12000,}PAGE-1of1.*work\nstep: 1\n/s);
		});

		test("every kind of message is found, and a hit says what it is and when", async (t) => {
			const { pi, ids } = await start(t, (manager) => ({
				prompt: user(manager, "Feed the albatross."),
				reply: assistant(manager, "The buzzard is fed."),
				...toolUse(manager, { edits: [{ newText: 'say("cormorant")' }] }, `${filler(40_000)} A dunlin flew by.`),
				shell: shell(manager, "ls", "egret.txt"),
				custom: manager.appendCustomMessageEntry("watcher", "A fulmar was seen.", false),
			}));
			for (const [query, id, expected] of [
				["albatross", ids.prompt, /user prompt, \d{4}-\d\d-\d\d \d\d:\d\d UTC\nFeed the albatross\./],
				["buzzard", ids.reply, /assistant reply/],
				["dunlin", ids.result, /result of work edits.*at offset 39\d{3}\n… .*A dunlin flew by\./],
				['say("cormorant")', ids.call, /assistant call of work.*newText: say\("cormorant"\)/s],
				["egret", ids.shell, /user shell command.*egret\.txt/s],
				["fulmar", ids.custom, /extension message \(watcher\)/],
			]) {
				const text = await ask(pi, { query });
				assert.deepEqual(idsIn(text), [id], query);
				assert.match(text, expected);
			}
			assert.match(await ask(pi, { id: `[${ids.call}]`, offset: 39_000 }), /A dunlin flew by/);
		});

		test("what is kept from the model is never returned", async (t) => {
			const { pi, ids } = await start(t, (manager) => {
				const root = user(manager, "Start.");
				const abandoned = assistant(manager, "private abandoned");
				manager.branch(root);
				const thinking = { type: "thinking", thinking: "private thought", thinkingSignature: "private" };
				const made = {
					abandoned,
					thought: assistant(manager, [thinking, { type: "text", text: "Said aloud." }]),
					failed: assistant(manager, "private failure", { stopReason: "error" }),
					shell: shell(manager, "echo private", "private output", true),
					replaced: user(manager, "private original"),
					omitted: user(manager, "private omission"),
				};
				manager.appendCustomEntry("notes", "private state");
				manager.appendContextEdit(made.replaced, { content: "public replacement" });
				manager.appendContextEdit(made.omitted, null);
				return made;
			});
			assert.match(await ask(pi, { query: "private" }), /^Nothing matches/);
			assert.deepEqual(await find(pi, "replacement"), [ids.replaced]);
			const pages = await askAll(
				pi,
				Object.values(ids).map((id) => ({ id })),
			);
			assert.doesNotMatch(pages.join(), /private/);
			assert.match(pages.join(), /Said aloud.*public replacement/s);
		});

		test("an entry that another extension altered is withheld whole, also once that extension is gone", async (t) => {
			const redact = (messages) => JSON.parse(JSON.stringify(messages).replaceAll("hunter2", "[redacted]"));
			const redactor = (api) => api.on("context", ({ messages }) => ({ messages: redact(messages) }));
			const pi = await startPi(t, { route, after: [redactor] });
			await pi.prompt("The vault opens with hunter2 today.");
			const secret = pi.branch.findLast(({ message }) => message?.role === "user").id;
			await pi.prompt("The vault is in the cellar.");
			await pi.chat(3);
			await pi.compact();

			for (const _ of ["as it runs", "after a restart"]) {
				const [hits, page] = await askAll(pi, [{ query: "vault opens" }, { id: secret }]);
				assert.match(hits, /in the cellar.*1 entry is withheld/s);
				assert.match(page, /withheld/);
				assert.doesNotMatch(hits + page, /today|hunter2/);
				await pi.restart({ after: [] });
			}
		});

		test("a long entry is read in pages that end between words and add up to it", async (t) => {
			const text = Array.from({ length: 9000 }, (_, index) => `token_${index}`).join(" ");
			const { pi, ids } = await start(t, (manager) => user(manager, text), { window: 200_000 });
			const pages = [];
			for (let offset = 0; offset > 0 || pages.length === 0; offset = nextOffset(pages.at(-1))) {
				pages.push(await ask(pi, { id: ids, offset }));
			}
			const parts = pages.map(pageText);
			assert.equal(parts.join(""), text);
			assert.equal(pages.length, 4);
			for (const part of parts) assert.match(part, /^token_\d+ .* token_\d+ ?$/);
			for (const page of pages) assert.ok(countTokens(page) <= 8000);
		});

		test("an image comes back only where the model and the settings allow", async (t) => {
			const fill = (manager) => toolUse(manager, {}, "A screenshot.", image());
			const { pi, ids } = await start(t, fill);
			await ask(pi, { id: ids.call });
			assert.match(pi.emulator.last().raw, IMAGE_BYTES);

			const refusesImages = async () => {
				assert.match(await ask(pi, { id: ids.result }), /A screenshot\.\n\[image\].*Images are left out/s);
				assert.equal(pi.branch.findLast(({ message }) => message?.toolName).message.content.length, 1);
			};
			pi.session.settingsManager.setBlockImages(true);
			await refusesImages();
			pi.session.settingsManager.setBlockImages(false);
			await pi.session.setModel({ ...pi.session.model, input: ["text"] });
			await refusesImages();
		});

		test("answers shrink among parallel calls and as the window fills, but never to nothing", async (t) => {
			const fill = (manager) => Array.from({ length: 30 }, () => user(manager, `中文的句子。${filler(50_000)}`));
			const { pi, ids } = await start(t, fill, { window: 200_000, pi: { compaction: { enabled: false } } });
			const sizes = async (...requests) => (await askAll(pi, requests)).map(countTokens);
			const [id] = ids;

			const [[page], [hits]] = [await sizes({ id }), await sizes({ query: "lazy dog" })];
			assert.ok(page > 7500 && page <= 8000 && hits > 200 && hits <= 1200, `${page}, ${hits}`);
			for (const size of await sizes({ id }, { id }, { id }, { id })) assert.ok(size > 1500 && size <= 2000, `${size}`);

			const free = () => 200_000 - pi.session.getContextUsage().tokens;
			while (free() > 9000) await pi.prompt(filler(2 * (free() - 8000)));
			const both = [{ id }, { query: "lazy dog" }];
			for (const text of await askAll(pi, [...both, ...both, ...both])) {
				assert.match(text, /quick brown fox/);
				assert.ok(countTokens(text) <= 300 && nextOffset(text) > 0, text);
			}
		});

		test("it never matches its own calls, and says when the only matches are in context", async (t) => {
			const { pi, ids } = await start(t, (manager) => user(manager, "Feed the albatross."));
			assert.match(await ask(pi, { query: "kestrel" }), /^The only matches are still in context/);
			assert.deepEqual(await find(pi, "albatross wombat"), [ids]);
			await pi.chat(3);
			await pi.compact();
			assert.deepEqual(await find(pi, "albatross"), [ids]);
			assert.match(await ask(pi, { query: "wombat" }), /^Nothing matches/);
		});

		test("a mistaken request gets a short answer that helps", async (t) => {
			const { pi, ids: id } = await start(t, (manager) => user(manager, "Feed the albatross."));
			const cases = [
				[{}, /Give query/],
				[{ query: " ", id: "" }, /Give query/],
				[{ id: "0000" }, /No entry .* has that id/],
				[{ id, offset: 1e15 }, /only 19 characters/],
				[{ id, offset: -1 }, /whole number/],
				[{ query: "albatross", offset: 0.5 }, /whole number/],
				[{ query: "albatross", offset: 40 }, /last match is at offset 0/],
			];
			const answers = await askAll(
				pi,
				cases.map(([request]) => request),
			);
			for (const [index, text] of answers.entries()) {
				assert.match(text, cases[index][1]);
				assert.ok(text.length < 200);
			}
		});
	});
}

describe("a query", () => {
	const TEXTS = [
		"const maxRetryBudget = readLimit(ENV_HTTP_PROXY);",
		"Edited src/net/socket-pool.ts and C:\\Temp\\a.log",
		"if (a ?? b) x ||= /(a+)+$/;",
		"请把数据库连接池的大小改成四十。",
		"ПРИВЕТ, Émile",
		"We migrated the libraries.",
	].map((text) => `${filler(300)}\n${text}`);

	test("is plain words, in any case and any script", async (t) => {
		const { pi, ids } = await startWith(t, (manager) => TEXTS.map((text) => user(manager, text)));
		const queries = [
			["RETRYBUDGET", "retry budget", "etryBud", "envHttpProxy", "`readLimit`?"],
			["src/net/socket-pool.ts", "/srv/app/src/net/socket-pool.ts", "c:\\temp\\a.log"],
			["??", "||=", "(a+)+$"],
			["连接池", "连接池大小是多少", "池"],
			["привет", "émile"],
			["library migration"],
		];
		for (const [index, list] of queries.entries()) {
			const answers = await askAll(
				pi,
				list.map((query) => ({ query })),
			);
			for (const [at, text] of answers.entries()) assert.equal(idsIn(text)[0], ids[index], list[at]);
		}
		for (const query of [".*", "z{0}.+", "[", "\\w+\\"]) assert.deepEqual(await find(pi, query), [], query);
	});

	test("puts better matches first, and the newer of two statements", async (t) => {
		const { pi, ids } = await startWith(t, (manager) => ({
			old: user(manager, "Staging port 1111. I repeat: staging port 1111."),
			newer: toolUse(manager, {}, "Now on staging port 2222").result,
			newest: assistant(manager, "I have now moved the staging port to 3333, as you asked."),
			apart: user(manager, `Staging is slow. ${filler(200)} Which port is it on?`),
		}));
		assert.deepEqual(await find(pi, "staging port"), [ids.newest, ids.newer, ids.old, ids.apart]);
	});

	test("names a match in context only if it has every word, and is not the question", async (t) => {
		const { pi } = await startWith(t, (manager) => user(manager, "The staging port is 1111."));
		await pi.prompt("Make the staging port 4444.");
		const newer = pi.branch.findLast(({ message }) => message?.role === "user").id;
		assert.match(await ask(pi, { query: "staging port" }), new RegExp(`still in context: \\[${newer}\\]`));
		assert.match(await ask(pi, { query: "staging port zeppelin" }), /1111\.\n\nNone of these has: zeppelin\nRead/);

		await pi.prompt('calls: [{"name":"recall_history","arguments":{"query":"wombat"}}]');
		assert.match(pi.branch.findLast(({ message }) => message?.toolName).message.content[0].text, /^Nothing matches/);
	});

	test("with an id reads the lines that match, and with a made-up id searches", async (t) => {
		const long = `${filler(20_000)}\nThe heron is in pen 7.\n${filler(20_000)}`;
		const { pi, ids: id } = await startWith(t, (manager) => user(manager, long), { window: 200_000 });
		const lines = await ask(pi, { id, query: "heron" });
		assert.match(lines, /characters 20001 to 2\d+ of .*The heron is in pen 7.*with offset 2\d+/s);
		assert.ok(countTokens(lines) <= 600);
		for (const query of ["null", "wombat"]) assert.match(await ask(pi, { id, query }), /characters 0 to 3\d{4} of/);
		assert.match(await ask(pi, { id, query: "heron", offset: 39_000 }), /End of the entry/);
		for (const other of ["null", "0000"]) {
			assert.match(await ask(pi, { id: other, query: "heron" }), /Best match first.*pen 7/s);
		}
	});

	test("shows a call with its short result, and a page names the entries on either side", async (t) => {
		const { pi, ids } = await startWith(t, (manager) => ({
			before: user(manager, "Count them."),
			...toolUse(manager, { command: "count herons" }, "41"),
			after: assistant(manager, "Counted."),
		}));
		assert.match(await ask(pi, { query: "herons" }), new RegExp(`count herons\\nResult \\[${ids.result}\\]: 41\\n`));
		const page = await ask(pi, { id: ids.call });
		assert.ok(page.endsWith(`Previous entry: ${ids.before}. Next entry: ${ids.after}.`), page);
	});

	test("pages through its hits without a gap or a repeat", async (t) => {
		const fill = (manager) => Array.from({ length: 13 }, (_, index) => user(manager, `Heron ${index}.`));
		const { pi, ids } = await startWith(t, fill);
		const pages = await askAll(
			pi,
			[0, 5, 10].map((offset) => ({ query: "heron", offset })),
		);
		assert.deepEqual(pages.map(nextOffset), [5, 10, 0]);
		assert.deepEqual(pages.flatMap(idsIn), ids.toReversed());
	});

	test("does not show a hidden call beside its result, and sees an edit made since the last search", async (t) => {
		const { pi, ids } = await startWith(t, (manager) => {
			const made = toolUse(manager, { password: "hunter2" }, "The gannet logged in.");
			manager.appendCustomEntry("pi-provider-compaction:hidden", { ids: [made.call] });
			return made;
		});
		const answers = await askAll(pi, [{ query: "gannet" }, { id: ids.result }, { query: "hunter2" }]);
		assert.match(answers[1], /The gannet logged in/);
		assert.doesNotMatch(answers.join(), /hunter2/);

		pi.session.sessionManager.appendContextEdit(ids.result, { content: "The puffin logged in." });
		assert.deepEqual([await find(pi, "gannet"), await find(pi, "puffin")], [[], [ids.result]]);
	});
});
