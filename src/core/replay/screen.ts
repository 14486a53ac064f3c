import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import type { PiModel } from "../../identity/route.ts";
import type { Step } from "../../storage/branch.ts";
import { stringsOf } from "../../strings.ts";
import type { Host } from "../pi/host.ts";
import { buildPayload } from "../provider/build-payload.ts";
import type { Connection } from "../provider/connection.ts";
import { isHeldWhole } from "./alterations.ts";
import { answeringModel } from "./answering-model.ts";
import { opening, probeOf } from "./probe.ts";
import { placesOf, rewriteLike } from "./rewrites.ts";

/**
 * A whole message as the other extensions' hooks would let the model see it now, or `undefined` if it must be withheld.
 * It returns the very same object if they leave it alone, or only add to it.
 */
export type Screen = (message: AgentMessage) => Promise<AgentMessage | undefined>;

export function createScreen(
	{ neighbours, ctx }: Pick<Host, "neighbours" | "ctx">,
	connector: { connect(model: PiModel, options: object): Promise<Connection> },
): Screen {
	const throughContextHooks = async (message: AgentMessage, conversation: AgentMessage[]): ReturnType<Screen> => {
		const candidates = (await neighbours.editContext(conversation)).filter(({ role }) => role === message.role);
		const sent = stringsOf(convertToLlm(candidates).map(({ content }) => content));
		if (isHeldWhole(message, sent, true)) return message;
		return candidates.find(({ timestamp }) => timestamp === message.timestamp);
	};

	const throughPayloadHooks = async (message: AgentMessage, conversation: AgentMessage[]): ReturnType<Screen> => {
		const model = answeringModel(ctx);
		const messages = convertToLlm(conversation);
		const built = model && connector.connect(model, {}).then((connection) => buildPayload(connection, messages));
		// If Pi cannot build a payload, its own messages stand in, so that a hook still sees the text.
		const payload = (await built?.catch(() => undefined)) ?? structuredClone({ model: model?.id, messages });
		// Hooks may edit the payload in place.
		const before = placesOf(payload);
		const after = placesOf(await neighbours.editPayload(payload));
		const sent = [...after.values()];
		const hasImages = isHeldWhole(message, [...before.values()], true);
		if (isHeldWhole(message, sent, hasImages)) return message;

		const rewritten = rewriteLike(message, before, after);
		return isHeldWhole(rewritten, sent, hasImages) ? rewritten : undefined;
	};

	return async (original) => {
		const { editsContext, editsPayloads } = neighbours;
		if (!editsContext && !editsPayloads) return original;
		const { message, conversation, restore } = probeOf(original, () => ctx.sessionManager.getBranch());
		// A hook may drop the first message whatever it says, so a dropped one is tried again after an empty exchange.
		const inContext = editsContext
			? ((await throughContextHooks(message, conversation)) ??
				(await throughContextHooks(message, [...opening(), ...conversation])))
			: message;
		if (!inContext) return undefined;
		const edited = conversation.with(conversation.indexOf(message), inContext);
		const final = editsPayloads ? await throughPayloadHooks(inContext, edited) : inContext;
		return final === message ? original : final && restore(final);
	};
}

/** A history whose prompts have passed the screen. */
interface Screened {
	history: Step[];
	withheldIds: Set<string>;
}

/** Screens each prompt. One that was withheld may be shown as a redactor rewrites it, but never unchanged. */
export async function screenPrompts(
	screen: Screen,
	steps: readonly Step[],
	withheld: Iterable<string>,
): Promise<Screened> {
	const screened: Screened = { history: [], withheldIds: new Set(withheld) };
	// One at a time, since hooks do not expect concurrent requests.
	for (const step of steps) {
		const message = step.message.role === "user" ? await screen(step.message) : step.message;
		if (!message) screened.withheldIds.add(step.id);
		else if (message !== step.message) screened.withheldIds.delete(step.id);
		screened.history.push({ ...step, message: message ?? step.message });
	}
	return screened;
}
