import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { AdapterRegistrar } from "pi-provider-compaction/adapter";
import { memoAdapter } from "./adapter.ts";
import { registerMemoProvider } from "./provider.ts";

export default function memo(pi: ExtensionAPI): void {
	registerMemoProvider(pi);
	pi.events.on("pi-provider-compaction:adapters", (registrar) => (registrar as AdapterRegistrar).register(memoAdapter));
}
