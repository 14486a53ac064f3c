import { anthropicWire } from "./anthropic.ts";
import { converse } from "./chat/bedrock.ts";
import { completions, mistral } from "./chat/completions.ts";
import { generateContent, interactions } from "./chat/google.ts";
import { piMessages } from "./chat/pi-messages.ts";
import { chatWire } from "./chat/wire.ts";
import { responsesWire } from "./responses.ts";
import type { Wire } from "./types.ts";

const WIRES: [path: RegExp, wire: Wire][] = [
	[/^\/radius\//, chatWire(piMessages)],
	[/^\/mistral\//, chatWire(mistral)],
	[/\/chat\/completions/, chatWire(completions)],
	[/:streamGenerateContent/, chatWire(generateContent)],
	[/\/interactions:/, chatWire(interactions)],
	[/\/converse-stream/, chatWire(converse)],
	[/\/v1\/messages/, anthropicWire],
];

export function wireOf(path: string): Wire {
	return WIRES.find(([pattern]) => pattern.test(path))?.[1] ?? responsesWire;
}
