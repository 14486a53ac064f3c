import { type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import type { Orchestrator } from "./core/orchestrator.ts";
import { COMMAND } from "./core/pi/host.ts";
import { exposeRunners } from "./core/pi/runner.ts";
import { lazy } from "./lazy.ts";
import { Opened } from "./opened.ts";
import { registerRecall } from "./recall/tool.ts";
import type { Branch } from "./storage/branch.ts";
import { notesOf } from "./storage/notes.ts";
import { createNotices } from "./ui/notices.ts";

const OLDEST_PI = "1.9.1";

const command = lazy(() => import("./ui/command.ts"));
const savings = lazy(() => import("./ui/savings-report.ts"));

export default function providerCompaction(pi: ExtensionAPI): void {
	if (VERSION.localeCompare(OLDEST_PI, "en", { numeric: true }) < 0) {
		const message = `This is off: it needs Pi ${OLDEST_PI} or later and found ${VERSION}. Run "pi update".`;
		pi.on("session_start", (_event, ctx) => createNotices(ctx, new AbortController().signal).alert(message));
		return;
	}
	exposeRunners();

	let current: Opened | undefined;
	// An SDK host that never binds extensions emits no `session_start`.
	const session = (ctx: ExtensionContext): Opened => {
		current ??= new Opened(pi, ctx, recall);
		return current;
	};
	const core = (ctx: ExtensionContext): Promise<Orchestrator> => session(ctx).core();
	const loaded = (): Orchestrator | undefined => current?.loaded;

	pi.on("session_start", async ({ reason }, ctx) => {
		current?.close();
		const opened = new Opened(pi, ctx, recall, reason);
		current = opened;
		await opened.ready;
		if (hasStatus(opened.host.branch)) await (await opened.core()).afterMove("other");
	});
	pi.on("session_shutdown", () => current?.close());
	pi.on("session_tree", async (_event, ctx) => (await core(ctx)).afterMove("branch"));
	pi.on("model_select", () => loaded()?.afterMove("model"));

	pi.on("before_agent_start", (_event, ctx) => session(ctx).ready);
	pi.on("turn_start", async (_event, ctx) => (await core(ctx)).beforeTurn());
	pi.on("context_with_system", async ({ messages }, ctx) => {
		const { replayer, observer } = (await core(ctx)).services;
		return { messages: await replayer.adaptContext(messages, observer.model) };
	});
	pi.on("before_provider_headers", async ({ headers }, ctx) => {
		const { replayer, observer } = (await core(ctx)).services;
		replayer.correctHeaders(headers, observer.model);
		observer.noteHeaders(headers);
	});
	// Pi runs the payload hooks, around which the core works, only if there is one.
	pi.on("before_provider_request", () => undefined);
	pi.on("input", async (event, ctx) => (await core(ctx)).services.observer.noteInput(event));
	pi.on("provider_stream_event", ({ data }) => loaded()?.services.observer.noteStreamEvent(data));
	pi.on("message_start", ({ message }) => {
		if (message.role === "assistant") loaded()?.services.observer.noteReplyBegun();
	});
	pi.on("message_end", ({ message }) => {
		if (message.role === "user") return loaded()?.services.observer.notePrompt(message);
		return message.role === "assistant" ? loaded()?.afterReply(message) : undefined;
	});
	pi.on("agent_end", () => loaded()?.confirmTurnEnd());
	pi.on("agent_settled", async () => current?.loaded && (await savings()).noticeSavings(current.loaded.services));

	pi.on("session_before_compact", async (event, ctx) => (await core(ctx)).whenAsked(event));
	pi.on("session_compact", async (_event, ctx) => (await core(ctx)).afterAsked({ wasSaved: true }));
	pi.on("session_compact_failed", () => loaded()?.afterAsked({ wasSaved: false }));

	// After our own handlers, so that the tool's find the settings loaded.
	const recall = registerRecall(
		pi,
		async (ctx) => (await core(ctx)).services.screen,
		() => {
			const settings = current?.host.settings;
			return settings?.recall === true && settings.protocol !== "none";
		},
	);
	pi.registerCommand(COMMAND, {
		description: "Show how this conversation is compacted, search it, check the route, or change settings",
		getArgumentCompletions: async (prefix) => (await command()).complete(prefix),
		handler: async (args, ctx) => (await command()).run(await core(ctx), args, ctx),
	});
}

/** Whether the status line has something to say before the first turn. */
function hasStatus({ compaction, entries }: Branch): boolean {
	return compaction !== undefined || notesOf(entries, "prepared").length > 0;
}
