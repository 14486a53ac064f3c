import assert from "node:assert/strict";
import { mkdtempDisposableSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { quotationRemover, takeExcerpt, transcriptOf } from "../../evaluate/excerpt.ts";
import { readSessionFile } from "../../evaluate/session-file.ts";
import { assistant, call, exchange, IMAGE_BYTES, image, result, user } from "../support/history.ts";
import { chinese, filler } from "../support/work-tool.ts";

const folder = mkdtempDisposableSync(join(tmpdir(), "pi-session-file-"));
after(() => folder.remove());

function write(content) {
	const path = join(folder.path, "session.jsonl");
	writeFileSync(path, content);
	return path;
}

function build(add) {
	const manager = SessionManager.inMemory();
	add(manager);
	return [manager.getHeader(), ...manager.getEntries()];
}

const jsonLines = (entries) => entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");
const read = (add) => readSessionFile(write(jsonLines(build(add))));
const textsOf = (messages) => messages.map(({ content }) => content[0].text ?? content);
const chat = build((manager) => {
	user(manager, "PRIVATE é");
	assistant(manager, "two");
	user(manager, "three");
});
const firstVersion = chat.map(({ version, parentId, ...entry }) =>
	entry.type === "session" ? entry : { ...entry, id: undefined },
);

/** Steps of 5,000 tokens, each a call and its result. */
function work(manager, steps, text = filler(20_000)) {
	for (let step = 0; step < steps; step++) {
		assistant(manager, [call(`step-${step}`)]);
		result(manager, `step-${step}`, text);
	}
}

test("a file reads the same however it was saved or cut off, and stays as it is", () => {
	const text = jsonLines(chat);
	const fragment = '{"type":"message","id":"cut';
	const forms = {
		"BOM and CRLF": `\uFEFF${text.replaceAll("\n", "\r\n")}`,
		"blank lines": `\n${text.replaceAll("\n", "\n\n")}`,
		"no last newline": text.trimEnd(),
		"a crash": text + fragment,
		"a crash, then more work": `${jsonLines(chat.slice(0, 2))}${fragment}\n${jsonLines(chat.slice(2))}`,
		"version 1": jsonLines(firstVersion),
		"version 1 and a crash": jsonLines(firstVersion) + fragment,
		"version 2": jsonLines(chat.with(0, { ...chat[0], version: 2 })),
	};
	for (const [name, content] of Object.entries(forms)) {
		const path = write(content);
		assert.deepEqual(textsOf(readSessionFile(path)), ["PRIVATE é", "two", "three"], name);
		assert.equal(readFileSync(path, "utf8"), content, name);
	}
});

test("it reads the branch that Pi would resume, from before its compactions, without what was withdrawn", () => {
	const messages = read((manager) => {
		const first = user(manager, "first");
		user(manager, "abandoned");
		manager.branch(first);
		const [withdrawn, edited] = [user(manager, "withdrawn"), user(manager, "before the edit")];
		manager.appendContextEdit(withdrawn, null);
		manager.appendContextEdit(edited, { content: "edited" });
		manager.appendCompaction("an old summary", user(manager, "kept"), 1000);
		user(manager, "last");
	});
	assert.deepEqual(textsOf(messages), ["first", "edited", "kept", "last"]);
});

test("a file that cannot be used is refused with its cause, and none of its text", () => {
	const withMessage = (message) => jsonLines(chat.with(2, { ...chat[2], message }));
	const cases = [
		["", /is not a Pi session/],
		["PRIVATE notes\nnull\n[1]", /is not a Pi session/],
		[
			jsonLines([{ type: "summary" }, { type: "user", parentUuid: null, message: "PRIVATE" }]),
			/a Claude Code transcript/,
		],
		[jsonLines(chat.with(0, { ...chat[0], version: 99 })), /from a newer Pi/],
		[jsonLines(chat.toSpliced(2, 1)), /damaged: line 3 follows a missing entry/],
		[jsonLines(chat).replace('"two"', '"two'), /damaged: line 4 follows a missing entry/],
		[jsonLines(firstVersion).replace('"two"', '"two'), /damaged: line 3 is not an entry/],
		[jsonLines(chat.with(1, { ...chat[1], parentId: chat[3].id })), /damaged: line 2 follows a missing entry/],
		[jsonLines(chat.with(3, { ...chat[3], id: chat[1].id })), /damaged: it repeats an id/],
		[withMessage(null), /damaged: line 3 is not an entry/],
		[withMessage({ role: "assistant", content: [{ type: "text", text: ["PRIVATE"] }] }), /damaged: line 3 is not/],
	];
	for (const [content, cause] of cases) {
		const isClear = ({ message }) => cause.test(message) && !message.includes("PRIVATE");
		assert.throws(() => readSessionFile(write(content)), isClear, String(cause));
	}
	assert.throws(() => readSessionFile(folder.path), /is not a file/);
	assert.throws(() => readSessionFile(join(folder.path, "missing")), /does not exist/);
	const huge = write("");
	truncateSync(huge, 200_000_001);
	assert.throws(() => readSessionFile(huge), /larger than the limit of 200 MB/);
});

test("an excerpt is the beginning of a long conversation, cut between a result and the next call", () => {
	const history = read((manager) => {
		user(manager, "Begin.");
		work(manager, 30);
	});
	const { compacted, kept, tokens } = takeExcerpt(history, 62_000);
	assert.equal(compacted[0].content[0].text, "Begin.");
	assert.deepEqual([compacted.at(-1).role, kept[0].role, kept.at(-1).role], ["toolResult", "assistant", "toolResult"]);
	const thousands = Object.values(tokens).map((count) => Math.round(count / 1000));
	assert.deepEqual(thousands, [45, 15, 150]);
	assert.throws(
		() => takeExcerpt(history.slice(0, 13), 62_000),
		/too short: of its 30,0\d\d tokens, 15,0\d\d would be/,
	);
});

test("Chinese text counts for what it takes in the window", () => {
	const history = read((manager) => work(manager, 40, chinese(5000)));
	const { compacted, kept } = takeExcerpt(history, 120_000);
	assert.ok(transcriptOf([...compacted, ...kept]).length < 120_000);
	assert.throws(() => takeExcerpt(history, 60_000), /Give a larger --tokens/);
});

test("an excerpt holds nothing that is bound to an account, was never sent, or that a provider would refuse", () => {
	const shell = (command, fields) => ({ role: "bashExecution", command, output: "", exitCode: 0, ...fields });
	const history = read((manager) => {
		manager.appendMessage({ role: "system", content: "PRIVATE prompt" });
		user(manager, [{ type: "text", text: "Look." }, image()]);
		const thinking = { type: "thinking", thinking: "PRIVATE", thinkingSignature: "PRIVATE" };
		const signed = [thinking, { type: "text", text: "Yes.", textSignature: "PRIVATE" }];
		assistant(manager, [...signed, { ...call("a"), thoughtSignature: "PRIVATE" }], { responseId: "PRIVATE" });
		result(manager, "a", "A screenshot.", image());
		assistant(manager, [call("b", "PRIVATE")], { stopReason: "aborted" });
		result(manager, "b", "PRIVATE orphan");
		manager.appendMessage(shell("PRIVATE", { excludeFromContext: true }));
		manager.appendMessage(shell("ls"));
		for (let count = 0; count < 10; count++) exchange(manager, "FACT-1", 20_000);
	});
	const { compacted } = takeExcerpt(history, 100_000);
	assert.doesNotMatch(JSON.stringify(compacted), /PRIVATE/);
	assert.doesNotMatch(JSON.stringify(compacted), IMAGE_BYTES);
	const opening = compacted.slice(0, 4);
	assert.deepEqual(
		opening.map(({ role }) => role),
		["user", "assistant", "toolResult", "custom"],
	);
	assert.match(transcriptOf(opening), /Look\.\s+\(An image was here\.\).*Yes\.\nwork\(\{\}\).*Ran `ls`/s);
});

test("a quotation of the conversation is taken out of an error", () => {
	const remove = quotationRemover({ compacted: [{ role: "user", content: "The merger with\n Initech" }], kept: [] });
	assert.equal(remove("400: 'merger with Initech' is not allowed"), "400: '[…]' is not allowed");
});
