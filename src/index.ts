import { type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import { Session } from "./core/session.ts";
import { onContext, onMessageEnd, onRequest, onRouteChange } from "./core/turn-hooks.ts";
import { lazy } from "./lazy.ts";
import { createNotices } from "./ui/notices.ts";

const OLDEST_PI = "1.9.1";

const protocols = lazy(async () => (await import("./protocols/index.ts")).builtInAdapters);
const orchestrator = lazy(() => import("./core/orchestrator.ts"));
const command = lazy(() => import("./ui/command.ts"));

export default function providerCompaction(pi: ExtensionAPI): void {
	if (VERSION.localeCompare(OLDEST_PI, "en", { numeric: true }) < 0) {
		const message = `This is off: it needs Pi ${OLDEST_PI} or later and found ${VERSION}. Run "pi update".`;
		pi.on("session_start", (_event, ctx) => createNotices(ctx).alert(message));
		return;
	}

	let current: Session | undefined;
	// An SDK host that never binds extensions emits no `session_start`.
	const session = (ctx: ExtensionContext): Session => {
		current ??= new Session(pi, ctx, createNotices(ctx), protocols);
		return current;
	};

	pi.on("session_start", (event, ctx) => {
		current?.close();
		current = undefined;
		return session(ctx).start(event.reason);
	});
	pi.on("session_shutdown", () => current?.close());
	pi.on("session_tree", (_event, ctx) => onRouteChange(session(ctx), "branch"));
	pi.on("model_select", (_event, ctx) => onRouteChange(session(ctx), "model"));

	pi.on("turn_start", (_event, ctx) => session(ctx).turns.begin(ctx.model));
	pi.on("context_with_system", (event, ctx) => onContext(session(ctx), event.messages));
	pi.on("before_provider_headers", (event, ctx) => session(ctx).turns.noteHeaders(event.headers));
	pi.on("before_provider_request", (event, ctx) => onRequest(session(ctx), event.payload));
	pi.on("message_start", (event, ctx) => session(ctx).turns.noteMessageStart(event.message));
	pi.on("message_end", (event, ctx) => onMessageEnd(session(ctx), event.message));

	pi.on("session_before_compact", async (event, ctx) => (await orchestrator()).compact(session(ctx), event));
	pi.on("session_compact", async (_event, ctx) => (await orchestrator()).confirm(session(ctx)));
	pi.on("session_compact_failed", (_event, ctx) => session(ctx).discardHandedOver());

	pi.registerCommand("provider-compaction", {
		description: "Show how this conversation is compacted, check the route, or retire the checkpoint",
		getArgumentCompletions: async (prefix) => (await command()).complete(prefix),
		handler: async (args, ctx) => (await command()).run(session(ctx), args),
	});
}
