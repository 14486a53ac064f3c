import { type ParseError, parse, printParseErrorCode } from "jsonc-parser";
import { Type } from "typebox";
import { Value } from "typebox/value";
import { readConfigFile } from "./config-files.ts";
import type { Layer, Settings } from "./settings.ts";
import { KEYS } from "./settings-schema.ts";

const JsonObject = Type.Record(Type.String(), Type.Unknown());

/** Every valid key applies. Each of the others, or a file that cannot be read, is reported once. */
export async function readSettingsFile(
	path: string,
	listProtocols: () => Promise<string[]>,
	report: (problem: string) => void,
): Promise<Layer[]> {
	const reject = (key: string, problem: string): void => report(`${path}: "${key}" ${problem}. It is ignored.`);

	async function readLayer(object: Record<string, unknown>, scope?: string): Promise<Layer> {
		const values: Record<string, unknown> = {};
		for (const [key, value] of Object.entries(object)) {
			const problem = await findProblem(key, value, listProtocols);
			if (problem) reject(scope === undefined ? key : `providers.${scope}.${key}`, problem);
			else values[key] = value;
		}
		return { source: path, scope, values };
	}

	let file: Record<string, unknown>;
	try {
		file = parseObject(readConfigFile(path));
	} catch (error) {
		report(`${path} is ignored: ${error instanceof Error ? error.message : error}.`);
		return [];
	}

	const { $schema: _editorHint, providers = {}, ...general } = file;
	const layers = [await readLayer(general)];
	if (!Value.Check(JsonObject, providers)) {
		reject("providers", 'must be an object with "provider" or "provider/model" keys');
		return layers;
	}
	for (const [scope, object] of Object.entries(providers)) {
		if (Value.Check(JsonObject, object)) layers.push(await readLayer(object, scope));
		else reject(`providers.${scope}`, "must be an object of settings");
	}
	return layers;
}

function parseObject(text: string): Record<string, unknown> {
	const errors: ParseError[] = [];
	const value: unknown = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? {};
	const [first] = errors;
	if (first) {
		const line = text.slice(0, first.offset).split("\n").length;
		throw new Error(`it is not JSON in UTF-8 (${printParseErrorCode(first.error)} on line ${line})`);
	}
	if (!Value.Check(JsonObject, value)) throw new Error("it must hold one JSON object");
	return value;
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
