import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { contentText, fauxText, type Message } from "@earendil-works/pi-ai";
import {
	type AgentSession,
	type CompactionEntry,
	createAgentSessionFromServices,
	createAgentSessionServices,
	defineTool,
	type ExtensionUIContext,
	type SessionEntry,
	SessionManager,
	SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import providerCompaction from "../src/index.ts";
import { SETTINGS_FILE_NAME } from "../src/settings/config-files.ts";
import type { Account } from "./account.ts";
import type { Arm } from "./arms.ts";
import type { Bill, Budget } from "./budget.ts";
import { FILE_TOOL } from "./conversation.ts";

/** What every session of one evaluation shares. */
export interface Bench {
	account: Account;
	budget: Budget;
	/** A folder that is removed afterwards. */
	scratch: string;
	progress(step: string): void;
}

const KEEP_RECENT_TOKENS = 200;
/** Enough for one search a question, and an end to a model that searches for ever. */
const MAX_REPLIES = 60;
const ACKNOWLEDGE = 'Call no tool, and reply with "Noted." alone.';
/** It is longer than the kept tail, so every compaction cuts just before it. */
const TAIL = `${"Nothing in this paragraph matters to the review. ".repeat(KEEP_RECENT_TOKENS / 10)}${ACKNOWLEDGE}`;

/** Providers refuse a history of calls to a tool that is not declared. */
const fileTool = defineTool({
	name: FILE_TOOL,
	label: FILE_TOOL,
	description: "Shows a file of the system under review, for as long as its snapshot is mounted.",
	parameters: Type.Object({ path: Type.String() }),
	execute: async () => ({ content: [fauxText("The snapshot is no longer mounted.")], details: {} }),
});

/** The real Pi in a folder of its own, with no tool that can read or change a file. One is open at a time. */
export class ScratchSession {
	/** What the extension has told the user. */
	readonly notices: string[] = [];
	/** The extension's status line. */
	status = "";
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
		await this.ask(`We are going to review the configuration of our services, one by one. ${ACKNOWLEDGE}`);
	}

	/** Adds history without asking the model for it, so that every arm gets the same. */
	append(messages: Message[]): void {
		for (const message of messages) this.#pi.sessionManager.appendMessage(message);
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

	/** Two real turns come first, so that the compaction finds the provider's cache as it would in daily use. */
	async compact(): Promise<{ entry: CompactionEntry; elapsedMs: number; dollars: number }> {
		await this.ask(`That is all for now. ${ACKNOWLEDGE}`);
		await this.ask(TAIL);
		const [start, before] = [performance.now(), this.bill.dollars];
		await this.#spend(() => this.#pi.compact());
		const entry = this.branch.findLast((candidate) => candidate.type === "compaction");
		if (!entry) throw new Error("Pi saved no compaction");
		return { entry, elapsedMs: performance.now() - start, dollars: this.bill.dollars - before };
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
			setStatus: (_key, text = "") => {
				this.status = text;
			},
		};
		return this.#pi.bindExtensions({ mode: "rpc", uiContext, onError: ({ error }) => this.notices.push(error) });
	}
}

async function startPi({ account, scratch }: Bench, settings: Arm["settings"], file?: string): Promise<AgentSession> {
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
			compaction: { enabled: false, keepRecentTokens: KEEP_RECENT_TOKENS },
		}),
		resourceLoaderOptions: {
			extensionFactories: settings ? [providerCompaction] : [],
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
