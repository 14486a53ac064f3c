import type { ModelsSimpleStreamOptions } from "@earendil-works/pi-ai";
import type { PiModel } from "../../identity/route.ts";
import { builtInAdapters } from "../../protocols/index.ts";

/**
 * Options that make Pi stop reading at the final event, for APIs where we know it. Pi would wait for the stream to
 * close.
 */
export function untilFinalEvent({ api }: PiModel): ModelsSimpleStreamOptions {
	const adapter = builtInAdapters.find(({ apis }) => apis.includes(api));
	if (!adapter) return {};
	let isOver = false;
	return {
		onProviderStreamEvent(event) {
			isOver ||= adapter.isFinalEvent?.(event) ?? false;
		},
		async fetch(input, init) {
			const response = await fetch(input, init);
			const reader = response.ok ? response.body?.getReader() : undefined;
			if (!reader) return response;
			const cancel = (): Promise<void> => reader.cancel().catch(() => undefined);
			const pull = async (controller: ReadableStreamDefaultController): Promise<void> => {
				const chunk = isOver ? await cancel() : await reader.read();
				if (chunk?.value) controller.enqueue(chunk.value);
				else controller.close();
			};
			// Nothing is read ahead, so each chunk has been parsed before the next is asked for.
			return new Response(new ReadableStream({ pull, cancel }, { highWaterMark: 0 }), response);
		},
	};
}
