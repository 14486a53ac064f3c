import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { PendingInputs } from "../../src/core/replay/pending-inputs.ts";
import { readHiddenIds, readWithheldIds } from "../../src/storage/history.ts";

const note = (kind, data) => ({
	type: "custom",
	customType: `pi-provider-compaction:${kind}`,
	data: { ids: ["x"], ...data },
});
const hidden = (provider, ...reached) => note("hidden", { provider, reached });
const shown = (provider) => note("shown", { provider });

describe("an entry is withheld", () => {
	const cases = {
		"from all, if it was hidden from the start": [[hidden("a")], ["a", "b"]],
		"from the others, if it was pruned": [[hidden("a", "a")], ["b"]],
		"from none, once it has been shown where it was hidden": [[hidden("a"), shown("a")], []],
		"where it was hidden, though it has been shown elsewhere": [[hidden("a"), shown("b")], ["a"]],
		"from the others, if it was shown and then pruned": [[hidden("a"), shown("a"), hidden("a")], ["b"]],
		"from all, by an older release's mark": [
			[hidden("a", "a"), note("hidden")],
			["a", "b"],
		],
		"from none, once an older release has shown it": [[hidden("a"), note("shown")], []],
	};
	for (const [name, [notes, providers]] of Object.entries(cases)) {
		test(name, () => {
			assert.deepEqual(
				["a", "b"].filter((provider) => readWithheldIds(notes, provider).has("x")),
				providers,
			);
			assert.equal(readHiddenIds(notes).has("x"), notes.at(-1).customType.endsWith("hidden"));
		});
	}
});

describe("a message counts as an extension's", () => {
	function injectedOf(inputs, messages) {
		const pending = new PendingInputs();
		for (const [source, text, streamingBehavior] of inputs) pending.add({ source, text, streamingBehavior });
		return messages.filter((text) => pending.takeIsInjected(text));
	}

	test("by its text, whichever queue is served first", () => {
		const inputs = [
			["extension", "Done", "followUp"],
			["rpc", "Done now?", "steer"],
		];
		assert.deepEqual(injectedOf(inputs, ["Done now?", "Done\n\n[Image resized]"]), ["Done\n\n[Image resized]"]);
	});

	test("though it was rewritten, if the user has typed nothing", () => {
		assert.deepEqual(injectedOf([["extension", "/review"]], ["Review the diff."]), ["Review the diff."]);
	});

	test("never in doubt", () => {
		const inputs = [
			["extension", "/review", "steer"],
			["interactive", "/fix", "steer"],
		];
		assert.deepEqual(injectedOf(inputs, ["Review the diff.", "Fix the bug."]), []);
		assert.deepEqual(injectedOf([], ["Fix the bug."]), []);
	});

	test("not because a swallowed input had the same text", () => {
		assert.deepEqual(
			injectedOf(
				[
					["extension", "Fix it"],
					["interactive", "Fix it"],
				],
				["Fix it"],
			),
			[],
		);
	});
});
