import { type ExtensionAPI, parseArgs } from "@earendil-works/pi-coding-agent";

const NATIVE_COMPACTION_PACKAGES =
	/\b(pi-codex-compact(ion)?|pi-openai-server-compaction|pi-better-compaction|tian\.zuo\/pi-compact|nijaru\/pi-provider-compaction)(?![\w-])/;

/** Another native compaction extension that Pi was told to load. Pi does not list extensions, so this goes by name. */
export function findRival(pi: ExtensionAPI): string | undefined {
	const { packages = [], extensions = [] } = pi.getSettings();
	const sources = [
		...packages.map((item) => (typeof item === "string" ? item : item.extensions?.length === 0 ? "" : item.source)),
		...extensions.filter((path) => !/^[!-]/.test(path)),
		...(parseArgs(process.argv.slice(2)).extensions ?? []),
		...pi.getCommands().flatMap(({ source, sourceInfo }) => (source === "extension" ? [sourceInfo.path] : [])),
	];
	return NATIVE_COMPACTION_PACKAGES.exec(sources.join("\n"))?.[0];
}
