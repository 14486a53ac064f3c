import { type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import { COMMAND } from "./core/host/host.ts";
import { exposeRunners } from "./core/host/runner.ts";
import type { Core } from "./core/index.ts";
import { lazy } from "./lazy.ts";
import { Opened } from "./opened.ts";
import { registerRecall } from "./recall/tool.ts";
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
	const core = (ctx: ExtensionContext): Promise<Core> => session(ctx).core();

	pi.on("session_start", ({ reason }, ctx) => {
		current?.close();
		current = undefined;
		return session(ctx).start(reason);
	});
	pi.on("session_shutdown", () => current?.close());
	pi.on("session_tree", async (_event, ctx) => (await core(ctx)).orchestrator.afterMove("branch"));
	pi.on("model_select", () => current?.loaded?.orchestrator.afterMove("model"));

	pi.on("before_agent_start", (_event, ctx) => session(ctx).setUp());
	pi.on("turn_start", async (_event, ctx) => {
		const { observer, orchestrator } = await core(ctx);
		observer.beginTurn();
		await orchestrator.confirmTurnEnd();
	});
	pi.on("context_with_system", async ({ messages }, ctx) => {
		const { replayer, observer } = await core(ctx);
		return { messages: await replayer.adaptContext(messages, observer.model) };
	});
	pi.on("before_provider_headers", async ({ headers }, ctx) => {
		const { replayer, observer } = await core(ctx);
		replayer.correctHeaders(headers, observer.model);
		observer.noteHeaders(headers);
	});
	// Pi runs the payload hooks, around which the core works, only if there is one.
	pi.on("before_provider_request", () => undefined);
	pi.on("provider_stream_event", ({ data }) => current?.loaded?.observer.noteStreamEvent(data));
	pi.on("message_start", ({ message }) => {
		if (message.role === "assistant") current?.loaded?.observer.noteReplyBegun();
	});
	pi.on("message_end", async ({ message }) => {
		if (message.role === "assistant") await current?.loaded?.orchestrator.afterReply(message);
	});
	pi.on("agent_end", () => current?.loaded?.orchestrator.confirmTurnEnd());
	pi.on("agent_settled", async () => current?.loaded && (await savings()).noticeSavings(current.loaded));

	pi.on("session_before_compact", async (event, ctx) => (await core(ctx)).orchestrator.whenAsked(event));
	pi.on("session_compact", async (_event, ctx) => (await core(ctx)).orchestrator.afterAsked({ wasSaved: true }));
	pi.on("session_compact_failed", () => current?.loaded?.orchestrator.afterAsked({ wasSaved: false }));

	// After our own handlers, so that the tool's find the settings loaded.
	const recall = registerRecall(pi, (ctx) => {
		const { recall: isOn, protocol } = session(ctx).host.settings;
		return isOn && protocol !== "none";
	});
	pi.registerCommand(COMMAND, {
		description: "Show how this conversation is compacted, search it, check the route, or change settings",
		getArgumentCompletions: async (prefix) => (await command()).complete(prefix),
		handler: async (args, ctx) => (await command()).run(await core(ctx), args, ctx),
	});
}
