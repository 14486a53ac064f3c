import { getNodeValue, type Node } from "jsonc-parser";
import { Value } from "typebox/value";
import { leastCompactAt } from "./compact-at.ts";
import { readConfigFile } from "./config-files.ts";
import { BUILT_IN_PROTOCOLS, KEYS, PROTOCOL_MODES } from "./keys.ts";
import type { Layer, Settings } from "./settings.ts";
import { excerpt, parseObject } from "./syntax.ts";

/** What a file is checked against. Each is called only if a value needs it. */
export interface Checks {
	protocols(): Promise<string[]>;
	keepRecentTokens(): number;
}

/** JSON reads 300.000 as 300, which is not what someone who groups digits with a point means. */
const GROUPED_BY_POINT = /^[1-9]\d{0,2}\.000$/;

/** Every valid key applies. Each of the others is reported once. A file that cannot be read throws. */
export async function readSettingsFile(
	path: string,
	checks: Checks,
	report: (problem: string) => void,
): Promise<Layer[]> {
	const text = readConfigFile(path);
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
			const problem = await findProblem(key, value, text.slice(node.offset, node.offset + node.length), checks);
			if (problem) reject(prefix + key, problem);
			else values[key] = value;
		}
		return values;
	}

	const general = membersOf(parseObject(text), "");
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
async function findProblem(key: string, value: unknown, written: string, checks: Checks): Promise<string | undefined> {
	if (!Object.hasOwn(KEYS, key)) return `is not a setting (use ${Object.keys(KEYS).join(", ")} or providers)`;
	if (GROUPED_BY_POINT.test(written)) {
		return `is ${written}, which could mean two things; write ${written.replace(".", "")} or ${value}`;
	}
	// A byte that is not valid UTF-8 is decoded to U+FFFD.
	if (typeof value === "string" && written.includes("\uFFFD")) {
		return "has a character that cannot be read; save the file as UTF-8";
	}
	const { schema, allowed } = KEYS[key as keyof Settings];
	const mustBe = (what: string): string => `must be ${what}, not ${excerpt(written)}`;
	if (!Value.Check(schema, value)) {
		if (schema !== KEYS.compactAt.schema) return mustBe(allowed);
		return `${mustBe(allowed)}; the least that will do is ${leastCompactAt(checks.keepRecentTokens())} tokens`;
	}
	if (key !== "protocol" || [...PROTOCOL_MODES, ...BUILT_IN_PROTOCOLS].includes(String(value))) return undefined;
	const protocols = await checks.protocols();
	if (protocols.includes(String(value))) return undefined;
	return mustBe(`${PROTOCOL_MODES.join(", ")} or one of ${protocols.join(", ")}`);
}
