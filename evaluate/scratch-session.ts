import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { contentText, fauxAssistantMessage, fauxText } from "@earendil-works/pi-ai";
import {
	type AgentSession,
	type CompactionEntry,
	createAgentSessionFromServices,
	createAgentSessionServices,
	DEFAULT_COMPACTION_SETTINGS,
	defineTool,
	type ExtensionFactory,
	type ExtensionUIContext,
	getLatestCompactionEntry,
	type SessionEntry,
	SessionManager,
	SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { SETTINGS_FILE_NAME } from "../src/settings/config-files.ts";
import type { Account } from "./account.ts";
import type { Arm } from "./arms.ts";
import type { Bill, Budget } from "./budget.ts";
import { FILE_TOOL, userMessage } from "./conversation.ts";
import type { PastMessage } from "./excerpt.ts";

/** What every session of one evaluation shares. */
export interface Bench {
	account: Account;
	budget: Budget;
	extension: ExtensionFactory;
	/** A folder that is removed afterwards. */
	scratch: string;
	progress(step: string): void;
}

const KEEP_RECENT_TOKENS = 200;
const COMPACTION = { ...DEFAULT_COMPACTION_SETTINGS, enabled: false, keepRecentTokens: KEEP_RECENT_TOKENS };
/** Enough for one search a question, and an end to a model that searches for ever. */
const MAX_REPLIES = 60;
/** How far above the context to put Pi's threshold, so that the extension finds it near and the next turns stay below. */
const HEADROOM = { share: 0.2, most: 8000 };
const ACKNOWLEDGE = 'For this one reply, call no tool and say "Noted." alone.';
/** It is longer than the kept tail, so every compaction cuts just before it. */
const TAIL = `${"Nothing in this paragraph matters to the work. ".repeat(KEEP_RECENT_TOKENS / 10)}${ACKNOWLEDGE}`;

/** Some providers refuse a history of tool calls unless a tool is declared. */
const fileTool = defineTool({
	name: FILE_TOOL,
	label: FILE_TOOL,
	description: "Shows a file of the system under review, for as long as its snapshot is mounted.",
	parameters: Type.Object({ path: Type.String() }),
	execute: async () => ({ content: [fauxText("The snapshot is no longer mounted.")], details: {} }),
});

/** The real Pi in a folder of its own, with no tool that can read or change a file. */
export class ScratchSession {
	/** What the extension has told the user. */
	readonly notices: string[] = [];
	/** The parts of the extension's status line, by key. */
	readonly status = new Map<string, string>();
	readonly #bench: Bench;
	readonly #pi: AgentSession;
	#replies = 0;

	private constructor(bench: Bench, pi: AgentSession) {
		this.#bench = bench;
		this.#pi = pi;
	}

	/** Runs `work` in a new session, or in the one that `file` holds, and closes it. */
	static async use<Result>(
		bench: Bench,
		{ settings, file }: Pick<Arm, "settings"> & { file?: string },
		work: (session: ScratchSession) => Promise<Result>,
	): Promise<Result> {
		const pi = await startPi(bench, settings, file);
		const session = new ScratchSession(bench, pi);
		const abort = (): void => void pi.abort();
		bench.budget.signal.addEventListener("abort", abort);
		try {
			await session.#listen();
			return await work(session);
		} finally {
			bench.budget.signal.removeEventListener("abort", abort);
			await pi.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
			session.#recordCost();
			pi.dispose();
		}
	}

	get file(): string {
		return this.#pi.sessionFile ?? "";
	}

	get branch(): SessionEntry[] {
		return this.#pi.sessionManager.getBranch();
	}

	get bill(): Bill {
		const { cost, tokens } = this.#pi.getSessionStats();
		return { dollars: cost, tokens: tokens.total };
	}

	/** The text that no compaction has covered. */
	get keptText(): string {
		return JSON.stringify(this.#pi.messages.filter(({ role }) => role !== "compactionSummary"));
	}

	/** A real first turn puts Pi's system prompt where it belongs, and finds a bad login while that is cheap. */
	async begin(): Promise<void> {
		await this.ask(`This only checks the connection. ${ACKNOWLEDGE}`);
	}

	/** Adds history without asking the model for it, so that every arm gets the same. */
	append(messages: PastMessage[]): void {
		for (const message of betweenTurns(messages)) this.#pi.sessionManager.appendMessage(message);
		this.#pi.refreshContext();
	}

	/** Resolves with the reply's text, and rejects with a provider's error. */
	async ask(prompt: string): Promise<string> {
		this.#replies = 0;
		await this.#spend(() => this.#pi.prompt(prompt));
		const reply = this.#pi.messages.findLast((message) => message.role === "assistant");
		if (this.#replies > MAX_REPLIES) return "";
		if (!reply || reply.stopReason === "error") throw new Error(reply?.errorMessage ?? "the model did not reply");
		return contentText(reply.content);
	}

	/**
	 * Compacts after three short turns. The first fills the provider's cache and shows the context's size. With `ahead`,
	 * the second comes close to Pi's threshold, so the extension starts in the background as it does in daily use. The
	 * third is the tail that is kept.
	 */
	async compact({ ahead = false } = {}): Promise<{ entry: CompactionEntry; elapsedMs: number; dollars: number }> {
		const newest = (): CompactionEntry | null => getLatestCompactionEntry(this.branch);
		const previous = newest();
		await this.ask(`That is all for now. ${ACKNOWLEDGE}`);
		const [start, before] = [performance.now(), this.bill.dollars];
		// Any sooner, and the extension could start on the first turn, before the cache has shown a hit.
		const stopListening = this.#pi.subscribe((event) => {
			if (ahead && event.type === "message_start" && event.message.role === "assistant") this.#bringThresholdNear();
		});
		await this.ask(`Still nothing to do. ${ACKNOWLEDGE}`).finally(stopListening);
		await this.ask(TAIL);
		if (newest() === previous) await this.#spend(() => this.#pi.compact());
		this.#pi.settingsManager.applyOverrides({ compaction: COMPACTION });
		const entry = newest();
		if (!entry || entry === previous) throw new Error("Pi saved no compaction");
		return { entry, elapsedMs: performance.now() - start, dollars: this.bill.dollars - before };
	}

	#bringThresholdNear(): void {
		const context = this.#pi.getContextUsage()?.tokens ?? 0;
		const threshold = context + Math.min(HEADROOM.most, context * HEADROOM.share);
		const reserveTokens = Math.max(0, Math.round(this.#bench.account.model.contextWindow - threshold));
		this.#pi.settingsManager.applyOverrides({ compaction: { enabled: true, reserveTokens } });
	}

	async #spend(action: () => Promise<unknown>): Promise<void> {
		const { account, budget } = this.#bench;
		await account.noteSecrets();
		budget.signal.throwIfAborted();
		try {
			await action();
		} finally {
			this.#recordCost();
			await account.noteSecrets();
		}
		budget.signal.throwIfAborted();
	}

	#recordCost(): void {
		this.#bench.budget.record(this.file, this.bill);
	}

	#listen(): Promise<void> {
		this.#pi.subscribe(({ type }) => {
			if (type !== "turn_end") return;
			this.#recordCost();
			if (++this.#replies > MAX_REPLIES) void this.#pi.abort();
		});
		const uiContext: ExtensionUIContext = {
			...this.#pi.extensionRunner.getUIContext(),
			notify: (text) => void this.notices.push(text),
			setStatus: (key, text = "") => void this.status.set(key, text),
		};
		return this.#pi.bindExtensions({ mode: "rpc", uiContext, onError: ({ error }) => this.notices.push(error) });
	}
}

/** Fits history between a reply and a prompt. Some providers refuse two replies in a row, or a prompt after a result. */
function betweenTurns(messages: PastMessage[]): PastMessage[] {
	const closed = messages.flatMap((message, index) => {
		const isMidTask =
			message.role === "toolResult" || (message.role === "assistant" && message.stopReason === "toolUse");
		const next = messages[index + 1]?.role;
		const goesOn = next === "toolResult" || next === "assistant";
		return isMidTask && !goesOn ? [message, fauxAssistantMessage("(Paused.)")] : [message];
	});
	return messages[0]?.role === "assistant" ? [userMessage("Go on."), ...closed] : closed;
}

async function startPi(
	{ account, extension, scratch }: Bench,
	settings: Arm["settings"],
	file?: string,
): Promise<AgentSession> {
	const agentDir = mkdtempSync(join(scratch, "session-"));
	// The extension reads its settings, and keeps what it learns about a route, in this folder.
	process.env.PI_CODING_AGENT_DIR = agentDir;
	if (settings) writeFileSync(join(agentDir, SETTINGS_FILE_NAME), JSON.stringify(settings));

	// The system prompt names the working folder, so no session is made cheaper by the cache of another.
	const sessionManager = file ? SessionManager.open(file) : SessionManager.create(agentDir, agentDir);
	const services = await createAgentSessionServices({
		cwd: sessionManager.getCwd(),
		agentDir,
		modelRuntime: account.runtime,
		settingsManager: SettingsManager.inMemory({
			...account.settings,
			cacheWarming: "off",
			compaction: COMPACTION,
		}),
		resourceLoaderOptions: {
			extensionFactories: settings ? [extension] : [],
			noExtensions: true,
			noSkills: true,
			noPromptTemplates: true,
			noThemes: true,
			noContextFiles: true,
		},
	});
	const { model, thinkingLevel } = account;
	const options = { services, sessionManager, model, thinkingLevel, customTools: [fileTool] };
	return (await createAgentSessionFromServices({ ...options, noTools: "builtin" })).session;
}
