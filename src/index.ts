import { type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import { ADAPTER_CHANNEL } from "./contract.ts";
import { COMMAND, Host } from "./core/host/host.ts";
import { exposeRunners } from "./core/host/runner.ts";
import type { Core } from "./core/index.ts";
import { recentByRoute } from "./core/registry/recent.ts";
import { Registry } from "./core/registry/registry.ts";
import { findMissingDependency, lazy } from "./lazy.ts";
import { registerRecall } from "./recall/tool.ts";
import { findRival } from "./settings/rivals.ts";
import { readBranch } from "./storage/branch.ts";
import { isRecord } from "./storage/records.ts";
import { createNotices } from "./ui/notices.ts";

const OLDEST_PI = "1.9.1";

// Loading these would add a fifth to Pi's start-up, so they wait for the first prompt or command.
const coreModule = lazy(() => import("./core/index.ts"));
const command = lazy(() => import("./ui/command.ts"));
const savings = lazy(() => import("./ui/savings-report.ts"));

/** One session of Pi. */
interface Opened {
	host: Host;
	registry: Registry;
	core(): Promise<Core>;
	/** Set once `core` has been called and has loaded. */
	loaded?: Core;
}

export default function providerCompaction(pi: ExtensionAPI): void {
	if (VERSION.localeCompare(OLDEST_PI, "en", { numeric: true }) < 0) {
		const message = `This is off: it needs Pi ${OLDEST_PI} or later and found ${VERSION}. Run "pi update".`;
		pi.on("session_start", (_event, ctx) => createNotices(ctx, new AbortController().signal).alert(message));
		return;
	}
	exposeRunners();

	let current: Opened | undefined;
	function open(ctx: ExtensionContext, isNewBranch = false): Opened {
		const registry = new Registry();
		const host = new Host(
			pi,
			ctx,
			(closed) => createNotices(ctx, closed),
			() => registry.ids(),
		);
		const tool = {
			isOffered: recall.isOffered,
			sync: (options: { isCompacting: boolean }) => recall.sync(ctx, options),
		};
		const core = async (): Promise<Core> => {
			const { createCore } = await coreModule();
			opened.loaded ??= createCore(host, registry, tool, isNewBranch);
			return opened.loaded;
		};
		const opened: Opened = { host, registry, core };
		return opened;
	}
	function close(): void {
		if (!current?.host.isClosed) current?.loaded?.orchestrator.close();
		current?.host.close();
	}
	// An SDK host that never binds extensions emits no `session_start`.
	const session = (ctx: ExtensionContext): Opened => {
		current ??= open(ctx);
		return current;
	};
	const core = (ctx: ExtensionContext): Promise<Core> => session(ctx).core();

	pi.on("session_start", async ({ reason }, ctx) => {
		close();
		current = open(ctx, reason === "fork");
		const { host, registry } = current;
		const report = host.notices.warnOnce;
		if (reason === "startup" || reason === "reload") recentByRoute.clear();
		pi.events.emit(ADAPTER_CHANNEL, { register: (adapter: unknown) => registry.offer(adapter, report) });
		await registry.admitted;
		await host.store.reload();
		const missing = findMissingDependency();
		if (missing) report(`Checkpoints and settings are off: ${missing}.`);
		const rival = findRival(pi);
		if (rival) host.reportRival(rival);
		if (hasStatus(ctx)) await (await core(ctx)).orchestrator.afterMove("other");
	});
	pi.on("session_shutdown", close);
	pi.on("session_tree", async (_event, ctx) => (await core(ctx)).orchestrator.afterMove("branch"));
	pi.on("model_select", (_event, ctx) => session(ctx).loaded?.orchestrator.afterMove("model"));

	pi.on("turn_start", async (_event, ctx) => {
		const { observer, orchestrator } = await core(ctx);
		observer.beginTurn();
		await orchestrator.confirm();
	});
	pi.on("context_with_system", async ({ messages }, ctx) => {
		const { replayer, observer } = await core(ctx);
		return { messages: await replayer.adaptContext(messages, observer.model) };
	});
	pi.on("before_provider_headers", ({ headers }) => current?.loaded?.observer.noteHeaders(headers));
	// Pi runs the payload hooks, around which the core works, only if there is one.
	pi.on("before_provider_request", () => undefined);
	pi.on("provider_stream_event", ({ data }) => current?.loaded?.observer.noteStreamEvent(data));
	pi.on("message_start", ({ message }) => {
		if (message.role === "assistant") current?.loaded?.observer.noteReplyBegun();
	});
	pi.on("message_end", async ({ message }, ctx) => {
		if (message.role !== "assistant") return;
		const owners = await core(ctx);
		await (await coreModule()).noteReply(owners, message);
		owners.orchestrator.afterReply(message);
	});
	pi.on("agent_end", () => current?.loaded?.orchestrator.confirm());
	pi.on("agent_settled", async () => current?.loaded && (await savings()).noticeSavings(current.loaded));

	pi.on("session_before_compact", async (event, ctx) => (await core(ctx)).orchestrator.whenAsked(event));
	pi.on("session_compact", async (_event, ctx) => (await core(ctx)).orchestrator.afterAsked(true));
	pi.on("session_compact_failed", async (_event, ctx) => (await core(ctx)).orchestrator.afterAsked(false));

	const recall = registerRecall(pi, (ctx) => {
		const { recall, protocol } = session(ctx).host.settings;
		return recall && protocol !== "none";
	});
	pi.on("model_select", (_event, ctx) => recall.sync(ctx));
	pi.registerCommand(COMMAND, {
		description: "Show how this conversation is compacted, search it, check the route, or change settings",
		getArgumentCompletions: async (prefix) => (await command()).complete(prefix),
		handler: async (args, ctx) => (await command()).run(await core(ctx), args, ctx),
	});
}

/** Whether the status line has something to say before the first turn. */
function hasStatus(ctx: ExtensionContext): boolean {
	const { compaction, entries } = readBranch(ctx.sessionManager);
	return compaction !== undefined || entries.some((entry) => entry.type === "custom" && isRecord(entry, "prepared"));
}
