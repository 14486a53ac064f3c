import assert from "node:assert/strict";
import type { Adapter, Payload, Reply, Route, Validation, WireRequest } from "../contract.ts";
import { CREDENTIAL_HEADER } from "../core/provider/connection.ts";
import { admit } from "../core/registry/third-party.ts";
import { stringsOf } from "../strings.ts";

/** What an adapter's author supplies: an example of each request, reply and error that the adapter meets. */
export interface Samples {
	route: Route;
	/** An ordinary turn, with a made-up credential in its headers. */
	request: WireRequest;
	/** The provider's answer to the compaction request. */
	reply: Reply;
	/** Answers with HTTP 200 that hold no usable checkpoint. */
	failedReplies: Reply[];
	/** The payload of a turn after a compaction, with a user message of this text first. */
	payloadAfter(summaryText: string): Payload;
	/** Errors that say that a checkpoint was refused. */
	refusals: string[];
}

const SUMMARY = "The summary that Pi would send.";
const NONSENSE: unknown[] = [null, 7, "text", [], {}, [null], { type: 7, output: [null], content: 7, items: 7 }];
const OTHER_ERRORS = ["HTTP 429: Rate limit reached", "HTTP 400: Invalid value for 'temperature'", "fetch failed"];

export const CHECKS: Record<string, (adapter: Adapter, samples: Samples) => void> = {
	"is accepted at registration": (adapter) => void admit(adapter, []),

	"claims the sample route": (adapter, { route }) => {
		assert.ok(adapter.apis.includes(route.api), `apis lacks ${route.api}`);
		assert.ok("priority" in admit(adapter, []).claims(route), "claims gave a reason");
	},

	"binds a checkpoint to neither a credential nor a moment": (adapter, { request, route }) => {
		const renewed = Object.entries(request.headers).map(([name, value]) => [
			name,
			CREDENTIAL_HEADER.test(name) ? `${value}2` : value,
		]);
		const binding = adapter.identify(frozen(request), frozen(route));
		assert.deepEqual(adapter.identify({ ...request, headers: Object.fromEntries(renewed) }, route), binding);
	},

	"builds its request on the same origin, with the same credentials": (adapter, { request }) => {
		const built = admit(adapter, []).buildRequest(request, {});
		assert.equal(new URL(built.url).origin, new URL(request.url).origin);
		for (const [name, value] of credentialsOf(request)) assert.equal(built.headers[name], value, `${name} changed`);
		assert.notDeepEqual(built, request, "it is the ordinary request");
		assert.deepEqual(adapter.buildRequest(frozen(request), frozen({})), built, "it differs from call to call");
	},

	"saves JSON that holds no credential and no instructions": (adapter, samples) => {
		const { state, tokens, summary } = accept(adapter, samples, "MARKED-INSTRUCTIONS");
		const saved = JSON.stringify(state);
		assert.deepEqual(JSON.parse(saved), state, "the state is not plain JSON");
		assert.ok(tokens > 0, "tokens is not positive");
		assert.ok(!saved.includes("MARKED-INSTRUCTIONS"), "the instructions would steer later turns");
		for (const [name, value] of credentialsOf(samples.request)) {
			assert.ok(!saved.includes(value.replace(/^Bearer /, "")), `the state holds ${name}`);
		}
		if (adapter.summary.kind === "own") assert.ok(summary?.trim(), "it declares its own summary and returns none");
	},

	"reports a failed, cut or nonsensical reply without throwing": (adapter, samples) => {
		const { reply, failedReplies } = samples;
		const cut = "events" in reply ? [{ events: reply.events.slice(0, reply.events.length / 2) }] : [];
		const nonsense = NONSENSE.flatMap((value): Reply[] => [{ json: value }, { events: [value] }]);
		for (const bad of [...failedReplies, ...cut, ...nonsense]) {
			assert.equal(validate(adapter, samples, bad).ok, false, `it accepted ${JSON.stringify(bad).slice(0, 200)}`);
		}
	},

	"replays in place of the summary and keeps the other messages": (adapter, samples) => {
		const payload = samples.payloadAfter(SUMMARY);
		const replayed = replay(adapter, payload, accept(adapter, samples).state);
		assert.ok(replayed, "it declined");
		const [before, after] = [new Set(stringsOf(payload)), new Set(stringsOf(replayed))];
		assert.ok(!after.has(SUMMARY), "the summary is still there");
		assert.ok(
			[...after].some((text) => !before.has(text)),
			"nothing took the summary's place",
		);
		// Short strings are roles and types, which may have occurred only in the summary message.
		const lost = [...before].filter((text) => text !== SUMMARY && text.length > 12 && !after.has(text));
		assert.deepEqual(lost, [], "it dropped other content");
	},

	"declines when the summary is missing or the state is damaged": (adapter, samples) => {
		assert.equal(replay(adapter, samples.payloadAfter("Something else."), accept(adapter, samples).state), undefined);
		for (const state of NONSENSE) assert.equal(replay(adapter, samples.payloadAfter(SUMMARY), state), undefined);
	},

	"tells a refusal from other errors": (adapter, { refusals }) => {
		assert.ok(refusals.length > 0, "the samples name no refusal, so a refused checkpoint could never heal");
		for (const text of refusals) assert.equal(adapter.isRefusal(text), true, text);
		for (const text of OTHER_ERRORS) assert.equal(adapter.isRefusal(text), false, text);
	},

	"appends a summary instruction, if it says that it can": ({ summary }, { request }) => {
		if (summary.kind !== "append") return assert.ok(summary.kind === "own" || summary.kind === "none");
		const appended = new Set(stringsOf(summary.append(frozen(request.body), "The instruction.")));
		assert.ok(appended.has("The instruction."), "the instruction is missing");
		assert.deepEqual(
			stringsOf(request.body).filter((text) => text.length > 12 && !appended.has(text)),
			[],
		);
	},
};

function credentialsOf({ headers }: WireRequest): [string, string][] {
	return Object.entries(headers).filter(([name]) => CREDENTIAL_HEADER.test(name));
}

function validate(adapter: Adapter, samples: Samples, reply: Reply, instructions?: string): Validation {
	const request = adapter.buildRequest(frozen(samples.request), { instructions });
	const budget = { retainedTokens: 1000, prompts: new Set(stringsOf(samples.request.body)) };
	return adapter.validateResponse({ request: frozen(request), reply: frozen(reply), budget });
}

function accept(adapter: Adapter, samples: Samples, instructions?: string): Extract<Validation, { ok: true }> {
	const result = validate(adapter, samples, samples.reply, instructions);
	assert.ok(result.ok, `it rejected the sample reply: ${result.ok || result.message}`);
	return result;
}

function replay(adapter: Adapter, payload: Payload, state: unknown): Payload | undefined {
	return adapter.projectReplay(frozen({ payload, summaryText: SUMMARY, state, keptReplies: 0 }));
}

/** A deep copy that throws on any attempt to change it. */
function frozen<Value>(value: Value): Value {
	return JSON.parse(JSON.stringify(value), (_key, field: unknown) => Object.freeze(field));
}
