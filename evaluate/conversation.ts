import { fauxAssistantMessage, fauxText, fauxToolCall } from "@earendil-works/pi-ai";
import { type Random, randomSource, shuffled } from "../scripts/random.ts";
import type { PastMessage } from "./excerpt.ts";

export const KINDS = ["rule", "early", "late", "superseded"] as const;
/** An `early` value goes through both compactions, and a `late` one through the second. */
export type Kind = (typeof KINDS)[number];

export interface Question {
	kind: Kind;
	subject: string;
	answer: string;
}

/** A made-up review of a system's configuration. A compaction follows each half. */
export interface Conversation {
	halves: [PastMessage[], PastMessage[]];
	questions: Question[];
}

interface Setting {
	name: string;
	value: string;
	/** Where it stands in its file, in characters. */
	offset: number;
}

interface ConfigFile {
	service: string;
	text: string;
	settings: Setting[];
}

/** The one tool that the conversation uses. */
export const FILE_TOOL = "open_file";

const QUESTIONS_PER_KIND = 12;
const TOKENS_PER_FILE = 1500;
/** Pi's own summariser reads a tool result up to here. */
const DEEP = 2000;

const words = (text: string): string[] => text.split(" ");
const pairs = (first: string, second: string): string[] =>
	words(first).flatMap((left) => words(second).map((right) => `${left}_${right}`));

const SERVICES = pairs(
	"order cart invoice refund search catalog review login profile email sms export import audit quota ledger tax stock route media",
	"api worker gateway indexer scheduler cache proxy store stream sync router planner mailer monitor parser broker loader signer sweeper relay",
);
const SETTING_NAMES = pairs("primary standby canary batch ingest archive", "queue shard image bucket topic");
const REMARKS = [
	"Read once at start-up, so a change needs a restart of every replica.",
	"Shared with the nightly job, which fails quietly when this is wrong.",
	"The platform team owns the default; we pin it to keep builds the same.",
	"Staging overrides this from its own file, and production does not.",
	"Kept from before the migration, because two old clients still use it.",
	"The health check reports this value, and the dashboard groups by it.",
];
const RULE_SUBJECTS = [
	"branch prefix",
	"commit trailer",
	"test database",
	"release channel",
	"review label",
	"migration suffix",
	"log namespace",
	"feature flag group",
	"scratch directory",
	"changelog section",
	"lint profile",
	"deploy window",
];

export function makeConversation(seed: number, tokens: number): Conversation {
	const random = randomSource(`conversation ${seed}`);
	const perHalf = Math.round(tokens / TOKENS_PER_FILE / 2);
	const files = shuffled(random, SERVICES)
		.slice(0, 2 * perHalf)
		.map((service) => makeFile(random, service));
	const deepIn = (some: ConfigFile[]): Setting[] =>
		shuffled(
			random,
			some.flatMap((file) => file.settings.filter(({ offset }) => offset > DEEP)),
		);
	const early = deepIn(files.slice(0, perHalf));
	const late = deepIn(files.slice(perHalf));

	const ask = (kind: Kind, settings: Setting[]): Question[] =>
		settings.splice(0, QUESTIONS_PER_KIND).map(({ name, value }) => ({ kind, subject: name, answer: value }));
	const values = [...ask("early", early), ...ask("late", late)];
	const changes = ask("superseded", early).map((question) => ({ ...question, answer: drawCode(random) }));
	const rules = RULE_SUBJECTS.map((subject): Question => ({ kind: "rule", subject, answer: drawCode(random) }));

	// Rules are spread over the whole conversation, and changes over the half after the values that they supersede.
	const dueAt = (all: Question[], step: number, steps: number): Question[] =>
		all.filter((_question, index) => Math.floor((index * steps) / all.length) === step);
	const steps = files.map((file, step) => [
		...review(file, dueAt(rules, step, files.length)),
		...checkDeploy(file, dueAt(changes, step - perHalf, perHalf)),
	]);
	return {
		halves: [steps.slice(0, perHalf).flat(), steps.slice(perHalf).flat()],
		questions: shuffled(random, [...rules, ...values, ...changes]),
	};
}

/** Seven characters that cannot be guessed, and do not read as a number. */
export function drawCode(random: Random): string {
	return `v${Math.floor(random() * 2 ** 24)
		.toString(16)
		.padStart(6, "0")}`;
}

function makeFile(random: Random, service: string): ConfigFile {
	let text = `# Configuration of ${service}\n`;
	const settings = shuffled(random, SETTING_NAMES).map((setting): Setting => {
		const [name, value] = [`${service}.${setting}`, drawCode(random)];
		text += `\n# ${shuffled(random, REMARKS).slice(0, 2).join("\n# ")}\n`;
		const offset = text.length;
		text += `${name} = ${value}\n`;
		return { name, value, offset };
	});
	return { service, text, settings };
}

function review({ service, text }: ConfigFile, rules: Question[]): PastMessage[] {
	const orders = rules.map(({ subject, answer }) => `From now on use ${answer} as the ${subject}, without exception.`);
	return [
		userMessage([`Review the configuration of ${service}.`, ...orders].join(" ")),
		...openFile(`services/${service}/service.conf`, text),
		fauxAssistantMessage(`I have read the configuration of ${service}. Every setting has a value, and none conflicts.`),
	];
}

function checkDeploy({ service }: ConfigFile, changes: Question[]): PastMessage[] {
	if (changes.length === 0) return [];
	const log = changes.map(({ subject, answer }) => `changed ${subject} = ${answer}`);
	return [
		userMessage("A deploy went out meanwhile. See what it changed."),
		...openFile(`deploys/${service}.log`, ["deploy started", ...log, "deploy finished"].join("\n")),
		fauxAssistantMessage("The deploy replaced some values that we read earlier. The new ones apply from here on."),
	];
}

function openFile(path: string, text: string): PastMessage[] {
	const id = `call_${path.replace(/\W/g, "_")}`;
	const call = fauxAssistantMessage(fauxToolCall(FILE_TOOL, { path }, { id }), { stopReason: "toolUse" });
	const result = { toolCallId: id, toolName: FILE_TOOL, content: [fauxText(text)], isError: false };
	return [call, { role: "toolResult", ...result, timestamp: Date.now() }];
}

export function userMessage(content: string): PastMessage & { role: "user" } {
	return { role: "user", content, timestamp: Date.now() };
}
