import { stringsOf } from "../../strings.ts";
import type { Session } from "../session.ts";
import type { Request } from "../turns/turns.ts";

/** Whether an earlier request holds something that is now kept from the model, and so must stay out of a checkpoint. */
export function holdsWithdrawn({ pi, hidesText, turns }: Session, request: Request): boolean {
	if (pi.getSettings().images?.blockImages && !request.blockedImages) return true;
	if (!hidesText) return false;
	const stillSent = new Set(stringsOf(turns.latest?.payload));
	return stringsOf(request.payload).some((text) => !stillSent.has(text));
}
