import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Host } from "../pi/host.ts";
import type { Connector } from "../provider/connector.ts";

/**
 * A whole message as the other extensions' hooks would let the model see it now, or `undefined` if it must be withheld.
 * It returns the very same object if they leave it alone.
 */
export type Screen = (message: AgentMessage) => Promise<AgentMessage | undefined>;

export function createScreen({ neighbours }: Host, _connector: Connector): Screen {
	return async (message) => {
		if (!neighbours.editsContext) return message;
		const edited = await neighbours.editContext([{ ...message, timestamp: Date.now() }]);
		return edited.find(({ role }) => role === message.role);
	};
}
