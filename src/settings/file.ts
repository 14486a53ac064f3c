import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { Value } from "typebox/value";
import { readConfigFile } from "./config-files.ts";
import { KEYS } from "./schema.ts";
import type { Layer, Settings } from "./settings.ts";

/** Every valid key applies. Each of the others is reported once. A file that cannot be read throws. */
export async function readSettingsFile(
	path: string,
	listProtocols: () => Promise<string[]>,
	report: (problem: string) => void,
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
			if (problem) reject(prefix + key, problem);
			else values[key] = value;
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

/** `undefined` for a file that is empty but for comments. */
function parseObject(text: string): Node | undefined {
	const errors: ParseError[] = [];
	const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
	const [first] = errors;
	if (first) {
		const line = text.slice(0, first.offset).split(/\r\n?|\n/).length;
		throw new Error(`it is not JSON in UTF-8 (${printParseErrorCode(first.error)} on line ${line})`);
	}
	if (root && root.type !== "object") throw new Error("it must hold one JSON object");
	return root;
}

async function findProblem(
	key: string,
	value: unknown,
	listProtocols: () => Promise<string[]>,
): Promise<string | undefined> {
	if (!Object.hasOwn(KEYS, key)) return `is not a setting (use ${Object.keys(KEYS).join(", ")} or providers)`;
	const { schema, allowed } = KEYS[key as keyof Settings];
	if (!Value.Check(schema, value)) return `must be ${allowed}`;
	if (key !== "protocol" || value === "auto" || value === "none") return undefined;
	const protocols = await listProtocols();
	return protocols.some((id) => id === value) ? undefined : `must be auto, none or one of ${protocols.join(", ")}`;
}
