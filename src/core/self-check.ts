import { randomBytes } from "node:crypto";
import { contentText, fauxAssistantMessage, type Message, type Usage, uuidv7 } from "@earendil-works/pi-ai";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import type { Adapter, Payload } from "../contract.ts";
import { Failure, type FailureKind, kindOf } from "../failure.ts";
import { appenderFor } from "../protocols/formats.ts";
import { declined } from "../storage/result.ts";
import { isObject } from "../strings.ts";
import { inputTokens } from "../tokens.ts";
import { make } from "./compaction/make.ts";
import type { Source } from "./compaction/source.ts";
import { asMessage } from "./compaction/transcript.ts";
import type { Plan } from "./policy/plan.ts";
import { captureRequest } from "./provider/capture.ts";
import { askModel, callerOf } from "./provider/model-call.ts";
import { RequestGroup } from "./provider/request-group.ts";
import type { Services } from "./services.ts";

export interface CheckStep {
	name: "connect" | "compact" | "replay" | "recall";
	/** Absent if the step passed. */
	failure?: { kind: FailureKind; reason: string };
	cost: number;
}

export interface Check {
	steps: CheckStep[];
	/** The share of the summary's request that was read from the cache, if an earlier request had filled the cache. */
	cachedShare?: number;
	/** The total that the check was billed. */
	usage?: Usage | undefined;
}

type Forms = { summary: string; state: unknown };

/** Some protocols do nothing below about a thousand tokens, and some caches below four thousand. */
const FILLER_LINES = { checkpoint: 150, summary: 400 };

/** What a check tries. Without an adapter, that is the summary alone. */
export interface Setup extends Pick<Plan, "model" | "compactionModel"> {
	adapter: Adapter | undefined;
}

/** Plants a value in a made-up conversation, compacts it like a real one, and looks for the value in the result. */
export async function runCheck(
	{ host, connector, routes }: Pick<Services, "host" | "connector" | "routes">,
	setup: Setup,
): Promise<Check> {
	const { model, adapter, compactionModel } = setup;
	// Another session id keeps this apart from the conversation's cache and continuation.
	const requests = new RequestGroup(host, connector, model, uuidv7());
	const check: Check = { steps: [] };
	async function step<Result>(name: CheckStep["name"], action: () => Promise<Result>): Promise<Result> {
		const costBefore = requests.billed()?.cost.total ?? 0;
		const entry: CheckStep = { name, cost: 0 };
		check.steps.push(entry);
		try {
			return await action();
		} catch (error) {
			entry.failure = { kind: kindOf(error), reason: requests.describe(error) };
			throw error;
		} finally {
			entry.cost = (requests.billed()?.cost.total ?? 0) - costBefore;
		}
	}

	async function roundTrip(): Promise<void> {
		const code = `CHECK-${randomBytes(4).toString("hex")}`;
		const messages = plantedConversation(code, FILLER_LINES[adapter ? "checkpoint" : "summary"]);
		const payload = await step("connect", () =>
			adapter ? capture(requests, adapter, messages) : send(requests, messages),
		);
		const before = requests.billed();
		const { summary, state } = await step("compact", () => compact(requests, planFor(setup), messages, payload));
		const after = requests.billed();
		if (before && after && compactionModel.type === "declined")
			check.cachedShare = (after.cacheRead - before.cacheRead) / (inputTokens(after) - inputTokens(before) || 1);

		const answer = adapter ? await step("replay", () => replay(requests, adapter, state)) : summary;
		await step("recall", async () => {
			if (!answer.includes(code)) throw new Failure("route", "the model did not recall the planted value");
		});
		if (adapter) routes.noteCheckPassed(model, adapter.id);
	}

	// The step that failed already holds the reason.
	await requests.showProgress("checking", roundTrip()).catch(() => undefined);
	check.usage = requests.billed();
	requests.close("compaction_check", "/provider-compaction check");
	return check;
}

async function capture(requests: RequestGroup, adapter: Adapter, messages: Message[]): Promise<Payload> {
	const connection = await requests.connect();
	// This fails on a route that would really send the request.
	await requests.race(requests.identify(connection, adapter));
	return (await requests.race(captureRequest(connection, messages))).payload;
}

/** An ordinary turn, which fills the cache. Returns its payload, if the API shows it. */
async function send(requests: RequestGroup, messages: Message[]): Promise<Payload | undefined> {
	let payload: Payload | undefined;
	const onPayload = (built: unknown): undefined => {
		payload = isObject(built) ? built : undefined;
	};
	await callerOf(requests, await requests.connect())({ messages }, { onPayload });
	return payload;
}

function planFor({ model, adapter, compactionModel }: Setup): Plan {
	const limits = { maxTokens: model.contextWindow, retainedTokens: 0, priceFactor: 1 };
	const native: Plan["native"] = adapter ? { type: "wanted", adapter, ...limits } : declined("none is asked for");
	return {
		model,
		native,
		compactionModel,
		appender: appenderFor(model, adapter),
		density: 1,
		requestTokens: 0,
		summaryTokens: 500,
		isAwaited: true,
		index: 0,
		firstKeptEntryId: undefined,
		tailTokens: 0,
	};
}

async function compact(requests: RequestGroup, plan: Plan, messages: Message[], payload?: Payload): Promise<Forms> {
	const request = payload && Promise.resolve({ payload, messages, replayed: undefined });
	const source: Source = { request, prompts: () => new Set(), transcript: async () => ({ messages }) };
	const { summary, native } = await make(plan, source, requests);
	if (summary.status === "rejected") throw summary.reason;
	if (native.status === "rejected") throw native.reason;
	return { summary: summary.value, state: native.value?.checkpoint.state };
}

async function replay(requests: RequestGroup, adapter: Adapter, state: unknown): Promise<string> {
	const summary = convertToLlm([{ role: "compactionSummary", summary: "(none)", tokensBefore: 0, timestamp: 0 }]);
	const question = asMessage("Recall the release code. Answer with the code alone.");
	const messages = [...summary, fauxAssistantMessage("Noted."), question];
	const place = { summaryText: contentText(summary[0]?.content ?? ""), state, keptReplies: 0 };
	const payload = adapter.projectReplay({ ...place, payload: await capture(requests, adapter, messages) });
	if (!payload) throw new Failure("route", "the adapter could not place its checkpoint");
	return askModel(requests, await requests.connect(), { messages, payload });
}

/** The value is planted in a reply. In a prompt it could survive as retained text, and so prove nothing. */
function plantedConversation(code: string, lines: number): Message[] {
	const log = Array.from({ length: lines }, (_, step) => `Build step ${step + 1} finished without any warnings.`);
	return [
		asMessage("Run the release build and tell me its release code. I will ask for that code again later."),
		fauxAssistantMessage(`${log.join("\n")}\n\nThe release code is ${code}.`),
		asMessage("Thank you. Keep that exact code in mind."),
	];
}
