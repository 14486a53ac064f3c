import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isVirtual, type PiModel } from "../../identity/route.ts";
import { lastReply } from "../../storage/history.ts";

/** The model that gets the next request. For a virtual one, the best guess is the one that answered last. */
export function answeringModel({ model, modelRegistry, sessionManager }: ExtensionContext): PiModel | undefined {
	if (!model || !isVirtual(model)) return model;
	const reply = lastReply(sessionManager.getBranch());
	return reply && modelRegistry.find(reply.provider, reply.model);
}
