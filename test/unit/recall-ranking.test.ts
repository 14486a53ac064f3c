import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { seedStory } from "../../bench/recall-history.ts";
import { readArchive } from "../../src/recall/archive.ts";
import { SEARCH_TOKENS, search } from "../../src/recall/search.ts";
import { assistant, call, result, user } from "../support/history.ts";
import { idsIn, toolUse } from "../support/recall.ts";
import { chinese, filler } from "../support/work-tool.ts";

const story = SessionManager.inMemory();
const questions = seedStory(story, 0, 0);

function find(words, { manager = story, offset = 0 } = {}) {
	return search(readArchive(manager), async (item) => item, { words, offset, tokens: SEARCH_TOKENS });
}

function compacted(...prompts) {
	const manager = SessionManager.inMemory();
	for (const prompt of prompts) user(manager, prompt);
	manager.appendCompaction("Summary.", user(manager, "Go on."), 0);
	return manager;
}

test("most questions about the story have their answer first, and nearly all on the page", async () => {
	const places = [];
	for (const { query, ids } of questions) {
		assert.ok(ids.length > 0, query);
		places.push((await find(query)).hits.findIndex((hit) => ids.some((id) => hit.includes(`[${id}]`))));
	}
	const share = (test) => places.filter(test).length / places.length;
	assert.ok(share((place) => place === 0) >= 0.65 && share((place) => place >= 0) >= 0.85, places.join());
});

for (const [what, query, expected] of [
	["a question about the user prefers a prompt", "what did the user say about committing", /don't commit anything/],
	["the user's first request needs no word of it", "user's original request", /sold the same seat twice/],
	["the last of several results is the newest", "last pnpm test run passed total", /152 passed/],
	["the first of them is the oldest", "first pnpm test run passed total", /131 passed/],
	["scattered words in a long file lose to a short match", "refund test timezone local", /TZ=UTC/],
	["a rare word outweighs common ones", "pnpm exceljs", /buffers the whole workbook/],
]) {
	test(what, async () => assert.match((await find(query)).hits[0], expected));
}

test("a text is shown once on a page, however often it was read, and its copies follow later", async () => {
	const manager = compacted(...Array.from({ length: 4 }, (_, at) => `${at} ${filler(400)} heron pond ${filler(400)}`));
	const first = await find("heron pond", { manager });
	const later = await find("heron pond", { manager, offset: 1 });
	assert.deepEqual([first.hits.length, first.hasMore, later.hits.length], [1, true, 3]);
});

test("an entry that comes back to a word beats one that mentions it once", async () => {
	const [often, once] = ["heron", "otter"].map((other) => `heron ${filler(400)} ${other} ${filler(400)} ${other}`);
	const manager = compacted(`Often: ${often}`, `Once: ${once}`);
	assert.match((await find("heron", { manager })).hits[0], /Often/);
});

test("a prompt is found by the question that it answers, and a reply by its prompt", async () => {
	const manager = SessionManager.inMemory();
	assistant(manager, "Shall I move the heron?");
	const answer = user(manager, "No, leave it.");
	assistant(manager, "Right.");
	user(manager, "What does the otter eat?");
	const reply = assistant(manager, "Trout, by the kilo.");
	user(manager, "And the seal?");
	assistant(manager, "Herring, by the kilo.");
	manager.appendCompaction("Summary.", user(manager, "Go on."), 0);
	const ids = async (words) => idsIn((await find(words, { manager })).hits.join("\n"));
	assert.deepEqual([(await ids("user heron"))[0], (await ids("otter kilo"))[0]], [answer, reply]);
});

test("a word that the view removes from a question does not lift its answer", async () => {
	const manager = SessionManager.inMemory();
	assistant(manager, "Is it hunter2?");
	user(manager, "Yes.");
	assistant(manager, "Right.");
	const newest = user(manager, "Thanks.");
	manager.appendCompaction("Summary.", user(manager, "Go on."), 0);
	const view = async (item) => (item.passage.pieces.join().includes("hunter2") ? undefined : item);
	const { hits } = await search(readArchive(manager), view, { words: "user hunter", offset: 0, tokens: SEARCH_TOKENS });
	assert.deepEqual(idsIn(hits[0]), [newest]);
});

test("a question about a command prefers its call, an error may be merely printed, and a write beats its receipt", async () => {
	const manager = SessionManager.inMemory();
	const use = (name, values, text) => [assistant(manager, [call(name, name, values)]), result(manager, name, text)];
	const [command, printed] = use("bash", { command: "make heron | tail" }, `fatal: no heron ${filler(250)}`);
	const [written] = use("write", { path: "otter.md", content: filler(600) }, "Wrote otter.md");
	assistant(manager, "The heron is next, without an error.");
	manager.appendCompaction("Summary.", user(manager, "Go on."), 0);
	const first = async (words) => idsIn((await find(words, { manager })).hits[0])[0];
	const queries = ["how I ran heron", "heron failure", "otter.md"];
	assert.deepEqual(await Promise.all(queries.map(first)), [command, printed, written]);
});

test("a later correction by one word is not taken for a repeat", async () => {
	const rule = (port) => `For the staging cluster in the north, the gateway of the shop must listen on port ${port}.`;
	const manager = compacted(`${rule(1111)} ${filler(200)}`, `${rule(2222)} ${filler(600)}`);
	assert.match((await find("gateway port", { manager })).hits.join(), /2222/);
});

test("a short entry beats a long one, and a prompt beats a closer match if the user is asked about", async () => {
	const manager = SessionManager.inMemory();
	const prompt = user(manager, "The heron stays.");
	const short = assistant(manager, "grey heron pond fence");
	assistant(manager, `${filler(9000)} grey heron pond fence`);
	for (let count = 0; count < 300; count++) assistant(manager, "Done.");
	manager.appendCompaction("Summary.", user(manager, "Go on."), 0);
	const first = async (words) => idsIn((await find(words, { manager })).hits[0])[0];
	assert.deepEqual([await first("heron pond"), await first("user heron pond")], [short, prompt]);
});

test("an excerpt holds its match in a script without spaces too", async () => {
	const manager = compacted(...[1, 2, 3].map((count) => `${chinese(900)}连接池${count}${chinese(900)}`));
	const { hits } = await find("连接池", { manager });
	assert.equal(hits.filter((hit) => hit.includes("连接池")).length, 3);
});

test("a question about an error prefers a failed tool, and one about a reason the model's own words", async () => {
	const manager = SessionManager.inMemory();
	const content = [{ type: "text", text: "heron build: 1" }];
	const failed = manager.appendMessage({
		role: "toolResult",
		toolCallId: "x",
		toolName: "work",
		content,
		isError: true,
	});
	const said = assistant(manager, "heron build: 2");
	const plain = toolUse(manager, {}, "heron build: 3").result;
	manager.appendCompaction("Summary.", user(manager, "Go on."), 0);
	const first = async (words) => idsIn((await find(words, { manager })).hits[0])[0];
	const queries = ["heron build error", "why heron build", "heron build"];
	assert.deepEqual(await Promise.all(queries.map(first)), [failed, said, plain]);
});

test("a result is found by the path in its call, and is not listed again after that call has shown it", async () => {
	const { hits } = await find("src/server.ts");
	assert.equal(hits.filter((hit) => hit.includes("/hooks/paylane")).length, 1);
	assert.match((await find("CHANGELOG.md")).hits.join(), /result of read path: CHANGELOG/);
});

test("a page ends before the weak hits that follow a clear one", async () => {
	const { hits, hasMore } = await find("daylight saving Lisbon test");
	assert.deepEqual([idsIn(hits.join("\n")).length, hasMore], [1, true]);
});

test("an excerpt starts with the line of its match, and does not stop just short of the entry's end", async () => {
	const manager = compacted(`${filler(3000)}\nThe heron needs: ${filler(900)} pen 7.`);
	assert.match((await find("heron", { manager })).hits[0], /\n… .*The heron needs.* pen 7\.$/s);
});

test("millions of matches in one entry are searched in a small heap", async () => {
	const module = (path) => JSON.stringify(import.meta.resolve(`../../src/recall/${path}`));
	const script = `
		const [{ parseQuery }, { bestPlace }] = [await import(${module("query.ts")}), await import(${module("cluster.ts")})];
		const text = "b c d e f g h j k l ".repeat(100_000) + "b c d e f g h j k l heron";
		console.log(text.length - bestPlace(text, parseQuery("b c d e f g h j k l heron").terms));`;
	const args = ["--max-old-space-size=24", "--input-type=module", "--eval", script];
	assert.ok(Number((await promisify(execFile)(process.execPath, args)).stdout) < 500);
});
