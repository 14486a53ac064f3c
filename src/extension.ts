import type {
	ExtensionAPI,
	ExtensionCommandContext,
	ExtensionContext,
	SessionStartEvent,
} from "@earendil-works/pi-coding-agent";
import type { Orchestrator } from "./core/orchestrator.ts";
import { actsOn, exposeRunners } from "./core/pi/internals.ts";
import { COMMAND, giveWayToOtherCopy } from "./core/pi/neighbours.ts";
import { whyUnsupported } from "./core/pi/requirements.ts";
import { lazy } from "./lazy.ts";
import { Opened } from "./opened.ts";
import type { VendorDomains } from "./protocols/vendors.ts";
import { createNotices } from "./ui/notices.ts";

const command = lazy(() => import("./ui/command.ts"));
const branchSummary = lazy(() => import("./core/replay/branch-summary.ts"));
const advice = lazy(() => import("./ui/advice.ts"));

/** The extension, given the domains at which each vendor serves its own API. */
export function createExtension(vendorDomains: VendorDomains): (pi: ExtensionAPI) => void {
	return (pi) => {
		const obstacle = whyUnsupported();
		if (obstacle) pi.on("session_start", (_event, ctx) => sayOff(ctx, obstacle));
		else wire(pi, vendorDomains);
	};
}

function wire(pi: ExtensionAPI, vendorDomains: VendorDomains): void {
	exposeRunners();
	const loadRecall = lazy(async () => new (await import("./recall/tool.ts")).RecallTool(pi));
	let current: Opened | undefined;
	let hasGivenWay = false;

	/** The session of an event, unless it is not ours to act on. An SDK host may never emit `session_start`. */
	function session(ctx: ExtensionContext, reason?: SessionStartEvent["reason"]): Opened | undefined {
		if (hasGivenWay) return undefined;
		if (current && (reason || !current.host.isServed) && !current.host.isClosed) current.close();
		if (!actsOn(pi, ctx)) return undefined;
		if (current?.isFor(ctx) && !reason) return current.host.isClosed ? undefined : current;

		const otherCopy = giveWayToOtherCopy(ctx, runCommand);
		hasGivenWay = otherCopy !== undefined;
		if (otherCopy) return void sayOff(ctx, `it is installed twice, and the copy at ${otherCopy} is in use. Remove one`);
		current = new Opened({ pi, ctx, vendorDomains, loadRecall, reason });
		return current;
	}
	const core = async (ctx: ExtensionContext): Promise<Orchestrator | undefined> => session(ctx)?.core();
	const loaded = (ctx: ExtensionContext): Orchestrator | undefined => session(ctx)?.loaded;

	async function runCommand(args: string, ctx: ExtensionCommandContext): Promise<void> {
		const orchestrator = await core(ctx);
		if (orchestrator) await (await command()).run(orchestrator, args, ctx);
		else sayOff(ctx, "this session shares its extensions with another, so Pi compacts it");
	}
	pi.registerCommand(COMMAND, {
		description: "Show how this conversation is compacted, search it, check the provider, or change settings",
		getArgumentCompletions: async (prefix) => (await command()).complete(prefix),
		handler: runCommand,
	});

	pi.on("session_start", ({ reason }, ctx) => session(ctx, reason)?.start());
	pi.on("session_shutdown", (_event, ctx) => (current?.isFor(ctx) ? current.close() : undefined));
	pi.on("session_before_tree", async ({ preparation }) => {
		if (preparation.userWantsSummary) (await branchSummary()).removeRecords(preparation.entriesToSummarize);
	});
	pi.on("session_tree", async (_event, ctx) => {
		session(ctx)?.syncRecall();
		await (await core(ctx))?.afterMove("branch");
	});
	pi.on("model_select", async (_event, ctx) => {
		session(ctx)?.syncRecall();
		await loaded(ctx)?.afterMove("model");
	});

	pi.on("input", async (event, ctx) => {
		const orchestrator = await core(ctx);
		orchestrator?.services.observer.noteInput(event);
		await orchestrator?.beforePrompt();
	});
	pi.on("before_agent_start", async (_event, ctx) => {
		await core(ctx);
		// Another extension may have restored a list of tools that it saved before the compaction.
		session(ctx)?.syncRecall();
	});
	pi.on("turn_start", async (_event, ctx) => (await core(ctx))?.beforeTurn());
	pi.on("context_with_system", async ({ messages }, ctx) => {
		const services = (await core(ctx))?.services;
		return services && { messages: await services.replayer.adaptContext(messages, services.observer.model) };
	});
	pi.on("before_provider_headers", async ({ headers }, ctx) => {
		(await core(ctx))?.services.observer.noteHeaders(headers);
	});
	// Pi runs the payload hooks only if at least one is registered, and the core works by wrapping that run.
	pi.on("before_provider_request", () => undefined);
	pi.on("provider_stream_event", ({ data }, ctx) => {
		// This fires for every chunk of a reply, so it skips the checks in `session`.
		if (current?.host.isClosed === false && current.isFor(ctx)) current.loaded?.services.observer.noteStreamEvent(data);
	});
	pi.on("message_start", ({ message }, ctx) => {
		if (message.role === "assistant") loaded(ctx)?.services.observer.noteReplyBegun();
	});
	pi.on("message_end", ({ message }, ctx) => {
		if (message.role === "user") return loaded(ctx)?.services.observer.notePrompt(message);
		return message.role === "assistant" ? loaded(ctx)?.afterReply(message) : undefined;
	});
	pi.on("agent_settled", async (_event, ctx) => {
		const orchestrator = loaded(ctx);
		orchestrator?.afterRun();
		if (orchestrator) (await advice()).adviseOnCost(orchestrator.services);
	});
	pi.on("cache_warming_decision", async (_event, ctx) =>
		(await loaded(ctx)?.whenIdle()) ? { action: "stop" } : undefined,
	);

	pi.on("session_before_compact", async (event, ctx) => (await core(ctx))?.whenAsked(event));
	pi.on("session_compact", async (_event, ctx) => {
		await (await core(ctx))?.afterAsked({ wasSaved: true });
		session(ctx)?.syncRecall();
	});
	pi.on("session_compact_failed", ({ reason }, ctx) =>
		loaded(ctx)?.afterAsked({ wasSaved: false, isManual: reason === "manual" }),
	);
}

function sayOff(ctx: ExtensionContext, reason: string): void {
	createNotices(ctx, new AbortController().signal).alert(`This is off: ${reason}.`);
}
