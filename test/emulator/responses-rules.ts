import type { ResponseCompactParams, ResponseCreateParams } from "openai/resources/responses/responses";
import { refusesUserAfterTool, USER_AFTER_TOOL } from "./model-rules.ts";
import { type Exchange, Rejection } from "./types.ts";

/** An input item before it has been checked. */
export interface RawItem {
	type?: string;
	role?: string;
	id?: string;
	call_id?: string;
	encrypted_content?: string;
	reasoning?: { effort?: string };
	[field: string]: unknown;
}

const COMPACT_FIELDS: (keyof ResponseCompactParams)[] = [
	"model",
	"input",
	"instructions",
	"previous_response_id",
	"prompt_cache_key",
	"prompt_cache_options",
	"prompt_cache_retention",
	"service_tier",
	"tools",
	"reasoning",
	"safety_identifier",
	"image",
];
const CREATE_ONLY_FIELDS: (keyof ResponseCreateParams)[] = [
	"stream",
	"store",
	"include",
	"text",
	"tool_choice",
	"parallel_tool_calls",
	"max_output_tokens",
	"context_management",
	"temperature",
	"truncation",
	"metadata",
];
const SIGN_IN_REFUSES = [
	"max_output_tokens",
	"prompt_cache_retention",
	"truncation",
	"safety_identifier",
	"metadata",
	"temperature",
];
const WITHOUT_ENDPOINT = ["codex", "copilot", "meta", "sglang"];
const WITHOUT_TRIGGER = ["xai", "meta", "sglang"];
const ID_PREFIXES: Record<string, string> = {
	function_call: "fc_",
	custom_tool_call: "ctc_",
	reasoning: "rs_",
	compaction: "cmp_",
	message: "msg_",
};
const ITEM_TYPES = [
	...Object.keys(ID_PREFIXES),
	"function_call_output",
	"custom_tool_call_output",
	"additional_tools",
	"configuration_update",
	"compaction_trigger",
];

export function invalid(message: string, param: string | null = null, code: string | null = null): Rejection {
	return new Rejection(400, { error: { message, type: "invalid_request_error", param, code } });
}

export function openAiError(status: number, message: string): Rejection {
	const [type, code] = status === 429 ? ["rate_limit_error", "rate_limit_exceeded"] : ["invalid_request_error", null];
	return new Rejection(status, { error: { message, type, param: null, code } });
}

export function isCompactEndpoint({ path }: Exchange): boolean {
	return /\/responses\/compact(\?|$)/.test(path);
}

export function undecryptable({ backend }: Exchange, { id }: RawItem, reason: string): Rejection {
	if (backend === "xai") {
		const error = "Could not decode the compaction blob. Ensure it is unmodified from the compact response.";
		return new Rejection(400, { code: "invalid-argument", error });
	}
	const message = `The encrypted content for item ${id} could not be verified. Reason: Encrypted content ${reason}.`;
	return invalid(message, null, backend === "azure" ? null : "invalid_encrypted_content");
}

/** Refuses a `tool_choice` that the backend does not take, and returns the tools that it puts into the prompt. */
export function promptTools({ backend, body }: Exchange): object[] | undefined {
	const { tool_choice: choice, tools } = body;
	if (backend === "meta" && choice && choice !== "auto")
		throw invalid('only `"auto"` is supported for `tool_choice`.', "tool_choice");
	if (backend === "xai" && choice && !tools?.length) {
		const error = "A tool_choice was set on the request but no tools were specified.";
		throw new Rejection(400, { code: "invalid-argument", error });
	}
	return backend === "sglang" && choice === "none" ? undefined : tools;
}

export function credentialOf({ headers }: Exchange): string {
	return String(headers["api-key"] ?? headers.authorization ?? "").replace("Bearer ", "");
}

/** Who a checkpoint is encrypted to: the backend and the account, never the key itself. */
export function issuerOf(exchange: Exchange): string {
	const { backend, headers } = exchange;
	const keyOwner = /^sk-(\w+)-/.exec(credentialOf(exchange))?.[1];
	return `${backend} ${headers["chatgpt-account-id"] ?? headers["openai-organization"] ?? keyOwner ?? "signed in"}`;
}

/** Refuses what the backend does not offer, before looking at the input. */
export function checkRoute(exchange: Exchange, input: RawItem[]): void {
	const { backend, body } = exchange;
	const isEndpoint = isCompactEndpoint(exchange);
	const trigger = input.findIndex((item) => item.type === "compaction_trigger");
	if (!credentialOf(exchange)) throw new Rejection(401, { error: { message: "Missing credentials.", code: null } });
	if (isEndpoint && WITHOUT_ENDPOINT.includes(backend)) throw new Rejection(404, { detail: "Not Found" });
	if (WITHOUT_TRIGGER.includes(backend) && trigger >= 0)
		throw invalid(`Invalid input type 'compaction_trigger' at index ${trigger}`);
	if (backend === "codex" && body.store !== false) throw new Rejection(400, { detail: "Store must be set to false" });
	if (backend === "codex" && body.context_management) {
		throw new Rejection(400, { detail: "Unsupported parameter: context_management" });
	}
	if (backend === "openai" && !credentialOf(exchange).startsWith("sk-")) checkSignIn(exchange, input, trigger >= 0);

	const known: string[] = isEndpoint ? COMPACT_FIELDS : [...COMPACT_FIELDS, ...CREATE_ONLY_FIELDS];
	const unknown = Object.keys(body).find((field) => !known.includes(field));
	if (unknown) throw invalid(`Unknown parameter: '${unknown}'.`, unknown, "unknown_parameter");

	const management: ResponseCreateParams["context_management"] = body.context_management;
	if (management?.length === 0)
		throw invalid("Invalid 'context_management': empty array.", "context_management", "empty_array");
	const threshold = management?.[0]?.compact_threshold ?? 1000;
	if (threshold < 1000) {
		const param = "context_management[0].compact_threshold";
		const message = `Invalid '${param}': integer below minimum value. Expected a value >= 1000, but got ${threshold} instead.`;
		throw invalid(message, param, "integer_below_min_value");
	}
}

function checkSignIn(exchange: Exchange, input: RawItem[], hasTrigger: boolean): void {
	const { body } = exchange;
	if (isCompactEndpoint(exchange)) {
		const message = "This ChatPass credential is not authorized for the requested operation.";
		const type = "rejected_by_hardened_oauth_boundary";
		throw new Rejection(401, { error: { message, type, param: null, code: "hardened_oauth_rule_missing" } });
	}
	const isRefused =
		hasTrigger ||
		body.store !== false ||
		body.stream !== true ||
		SIGN_IN_REFUSES.some((field) => field in body) ||
		input.some((item) => item.role === "system" || item.type === "configuration_update");
	if (isRefused) throw invalid("Unsupported capability.", null, "subscription_sharing_unsupported_capability");
}

export function checkInput(exchange: Exchange, input: RawItem[]): void {
	input.forEach(checkItem);
	checkPairs(input);
	const isUserAfterTool = input.some(
		({ role }, index) => role === "user" && input[index - 1]?.type?.endsWith("_output"),
	);
	if (isUserAfterTool && refusesUserAfterTool(exchange)) throw invalid(USER_AFTER_TOOL);

	const types = input.map((item) => item.type);
	const triggers = types.filter((type) => type === "compaction_trigger").length;
	if (triggers > 1) throw invalid("Only one 'compaction_trigger' item may be provided.", "input");
	if (triggers === 1 && types.at(-1) !== "compaction_trigger") {
		throw invalid("The 'compaction_trigger' item must be the final input item.", "input");
	}
	if (triggers === 1 && exchange.body.max_output_tokens < 20_000) {
		const message = "'compaction_trigger' requires 'max_output_tokens' to be at least 20000 when specified.";
		throw invalid(message, "max_output_tokens");
	}

	const update = types.lastIndexOf("configuration_update");
	if (update >= 0 && isCompactEndpoint(exchange)) {
		throw invalid("The 'configuration_update' item type is not supported by this endpoint.", `input[${update}].type`);
	}
	if (update >= 0 && update < types.lastIndexOf("compaction")) {
		const message =
			"The 'configuration_update' item type is not supported with compaction without a subsequent configuration update.";
		throw invalid(message, `input[${update}].type`);
	}
	if (exchange.backend === "xai" && types.lastIndexOf("compaction") > 0) {
		throw new Rejection(400, { code: "invalid-argument", error: "The compaction item must be first in the input." });
	}
}

function checkItem(item: RawItem, index: number): void {
	const { type = "message", id, call_id: callId } = item;
	if (!ITEM_TYPES.includes(type)) throw invalid(`Invalid value: '${type}'.`, `input[${index}].type`, "invalid_value");
	if (id && !id.startsWith(ID_PREFIXES[type] ?? "")) {
		const message = `Invalid 'input[${index}].id': '${id}'. Expected an ID that begins with '${ID_PREFIXES[type]}'.`;
		throw invalid(message, `input[${index}].id`, "invalid_value");
	}
	if (Math.max(id?.length ?? 0, callId?.length ?? 0) > 64) {
		throw invalid(`Invalid 'input[${index}]': string too long.`, `input[${index}]`, "string_above_max_length");
	}
	if ("created_by" in item) {
		throw invalid(
			`Unknown parameter: 'input[${index}].created_by'.`,
			`input[${index}].created_by`,
			"unknown_parameter",
		);
	}
}

function checkPairs(input: RawItem[]): void {
	const open = new Set<string | undefined>();
	for (const { type = "", call_id: id } of input) {
		if (type.endsWith("_call")) open.add(id);
		if (type.endsWith("_call_output") && !open.delete(id)) {
			throw invalid(`No tool call found for function call output with call_id ${id}.`, "input");
		}
	}
	for (const id of open) throw invalid(`No tool output found for function call ${id}.`, "input");
}
