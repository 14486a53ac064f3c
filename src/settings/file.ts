import { DEFAULT_COMPACTION_SETTINGS } from "@earendil-works/pi-coding-agent";
import { getNodeValue, type Node } from "jsonc-parser";
import { Value } from "typebox/value";
import { leastCompactAt } from "./compact-at.ts";
import { readConfigFile } from "./config-files.ts";
import { KEYS, PROTOCOL_MODES } from "./schema.ts";
import type { Layer, Settings } from "./settings.ts";
import { parseObject } from "./syntax.ts";

/** Every valid key applies. Each of the others is reported once. A file that cannot be read throws. */
export async function readSettingsFile(
	path: string,
	listProtocols: () => Promise<string[]>,
	report: (problem: string) => void,
	keepRecentTokens: number = DEFAULT_COMPACTION_SETTINGS.keepRecentTokens,
): Promise<Layer[]> {
	const reject = (key: string, problem: string): void => report(`${path}: "${key}" ${problem}. It is ignored.`);

	function membersOf(node: Node | undefined, prefix: string): Map<string, Node> {
		const members = new Map<string, Node>();
		if (node && node.type !== "object") reject(prefix.slice(0, -1), "must be an object");
		for (const { children: [key, value] = [] } of node?.type === "object" ? (node.children ?? []) : []) {
			if (members.has(key?.value)) report(`${path}: "${prefix}${key?.value}" is given twice. The last one applies.`);
			if (value) members.set(key?.value, value);
		}
		return members;
	}

	async function readValues(members: Map<string, Node>, prefix: string): Promise<Layer["values"]> {
		const values: Record<string, unknown> = {};
		for (const [key, node] of members) {
			const value: unknown = getNodeValue(node);
			const problem = await findProblem(key, value, listProtocols);
			if (!problem) values[key] = value;
			else if (key !== "compactAt") reject(prefix + key, problem);
			else reject(prefix + key, `${problem}; the least that will do is ${leastCompactAt(keepRecentTokens)} tokens`);
		}
		return values;
	}

	const general = membersOf(parseObject(readConfigFile(path)), "");
	const providers = membersOf(general.get("providers"), "providers.");
	for (const key of ["$schema", "providers"]) general.delete(key);

	const layers: Layer[] = [{ source: path, values: await readValues(general, "") }];
	for (const [scope, node] of providers) {
		const prefix = `providers.${scope}.`;
		layers.push({ source: path, scope, values: await readValues(membersOf(node, prefix), prefix) });
	}
	return layers;
}

/** What is wrong with a key or its value, in words that follow the key's name. */
export async function findProblem(
	key: string,
	value: unknown,
	listProtocols: () => Promise<string[]>,
): Promise<string | undefined> {
	if (!Object.hasOwn(KEYS, key)) return `is not a setting (use ${Object.keys(KEYS).join(", ")} or providers)`;
	const { schema, allowed } = KEYS[key as keyof Settings];
	if (!Value.Check(schema, value)) return `must be ${allowed}`;
	if (key !== "protocol" || PROTOCOL_MODES.includes(String(value))) return undefined;
	const protocols = await listProtocols();
	return protocols.some((id) => id === value)
		? undefined
		: `must be ${PROTOCOL_MODES.join(", ")} or one of ${protocols.join(", ")}`;
}
