import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import {
	createAgentSessionFromServices,
	createAgentSessionRuntime,
	createAgentSessionServices,
	SessionManager,
} from "@earendil-works/pi-coding-agent";
import { Emulator } from "../emulator/index.ts";
import providerCompaction from "./extension.ts";
import { DEFAULT_WINDOW, Home } from "./home.ts";
import { ROUTES } from "./routes.ts";
import defaultWorkTool, { filler } from "./work-tool.ts";

/** The real Pi, through its SDK, in a scratch home, with the emulator as its only provider. One at a time per process. */
export class Pi {
	notices = [];
	statuses = [];
	/** What the status line has said of the distance to the next compaction. */
	sizes = [];
	errors = [];
	events = [];
	#facts = 0;
	#isDisposed = false;

	/**
	 * Besides those of `Home`: `before` and `after` list other extensions by load order, `alone` leaves ours out,
	 * `seed` fills the session before Pi opens it, and `prepare` changes the home before Pi reads it.
	 */
	static async start(options = {}) {
		const pi = new Pi();
		pi.emulator = await Emulator.start(options.emulator);
		pi.home = new Home(pi.emulator, options);
		pi.options = options;
		await options.prepare?.(pi.home, pi.emulator);
		pi.#enterHome();
		const manager = SessionManager.create(pi.home.cwd);
		options.seed?.(manager, pi.emulator);
		await pi.#open(manager);
		return pi;
	}

	#enterHome() {
		const env = { ...this.home.env, ...this.options.env };
		for (const name of Object.keys(process.env)) if (name !== "NODE_TEST_CONTEXT") delete process.env[name];
		Object.assign(process.env, env);
	}

	async #open(sessionManager) {
		const {
			before = [],
			after = [],
			alone,
			tool = defaultWorkTool,
			extension = providerCompaction,
			paths,
		} = this.options;
		const extensionFactories = [tool, ...before, ...(alone ? [] : [extension]), ...after];
		const create = async ({ cwd, agentDir, ...rest }) => {
			const resourceLoaderOptions = { extensionFactories, additionalExtensionPaths: paths };
			const services = await createAgentSessionServices({ cwd, agentDir, resourceLoaderOptions });
			// Pi would ignore a models.json that it cannot read, and so aim at the real hosts.
			assert.equal(services.modelRuntime.getError(), undefined);
			assert.deepEqual(services.resourceLoader.getExtensions().errors, []);
			return { ...(await createAgentSessionFromServices({ services, ...rest })), services, diagnostics: [] };
		};
		const { cwd, agentDir } = this.home;
		this.runtime = await createAgentSessionRuntime(create, { cwd, agentDir, sessionManager });
		this.#isDisposed = false;
		this.runtime.setRebindSession(() => this.#bind());
		await this.#bind();
	}

	async #bind() {
		this.session.subscribe((event) => {
			if (event.type.startsWith("compaction_")) this.events.push({ ...event, at: Date.now() });
		});
		await this.session.bindExtensions({
			mode: "rpc",
			uiContext: {
				notify: (text) => this.notices.push(text),
				setStatus: (key, text) => (key.endsWith("-size") ? this.sizes : this.statuses).push(text),
			},
			onError: (error) => this.errors.push(error),
		});
	}

	get session() {
		return this.runtime.session;
	}

	get branch() {
		return this.session.sessionManager.getBranch();
	}

	get compactions() {
		return this.branch.filter((entry) => entry.type === "compaction");
	}

	get file() {
		return readFileSync(this.session.sessionFile, "utf8");
	}

	/** Quits, and opens the session file again with some options changed. `between` runs while Pi is not. */
	async restart({ between, ...changes } = {}) {
		const file = this.session.sessionFile;
		await this.#quit();
		between?.(file);
		this.options = { ...this.options, ...changes };
		this.#enterHome();
		await this.#open(SessionManager.open(file));
	}

	/** Ends the session as an SDK host does, with no event to tell the extensions. */
	dispose() {
		this.session.dispose();
		this.#isDisposed = true;
	}

	async #quit() {
		if (!this.#isDisposed) await this.runtime.dispose();
	}

	async stop() {
		await this.#quit();
		this.emulator.close();
		this.home.remove();
	}

	async use(route, model = ROUTES[route].model) {
		await this.session.setModel(this.session.modelRuntime.getModel(ROUTES[route].provider, model));
	}

	/** Sends a prompt and returns the reply, whether or not it failed. */
	async tryPrompt(text, options) {
		await this.session.prompt(text, options);
		return this.branch.findLast((entry) => entry.message?.role === "assistant").message;
	}

	/** Sends a prompt that must succeed, and returns the last request that it caused. */
	async prompt(text = "Go on.", options = undefined) {
		const reply = await this.tryPrompt(text, options);
		assert.equal(reply.stopReason, "stop", reply.errorMessage);
		return this.emulator.last();
	}

	/** Holds a few turns, each with a new fact and about 600 tokens of text. Returns the facts. */
	async chat(turns = 6) {
		const facts = Array.from({ length: turns }, () => `FACT-${++this.#facts}`);
		for (const fact of facts) await this.prompt(`Note ${fact}. ${filler(2400)}`);
		return facts;
	}

	work(steps, size) {
		return this.prompt(`Do TASK-${++this.#facts}. [step 0 of ${steps} size ${size}]`);
	}

	/** Jumps in one tool call to 3,000 tokens under the default threshold, which starts the background work. */
	async approachThreshold() {
		await this.work(3, 12_000);
		await this.work(1, 4 * (47_000 - this.session.getContextUsage().tokens));
	}

	/** A loop whose last result is the first to bring the threshold near, so that what is prepared is not yet due. */
	async workUpToThreshold(steps = 15, size = 9000) {
		const reply = this.emulator.respond;
		// A virtual model has no window of its own.
		const contextWindow = this.session.model.contextWindow || DEFAULT_WINDOW;
		const threshold = contextWindow - this.session.settingsManager.getCompactionReserveTokens();
		this.emulator.respond = (exchange) => {
			if (
				exchange.kind !== "turn" ||
				!exchange.lines.findLast(({ role }) => role !== "system").text.includes(`[step ${steps - 1} of ${steps} `)
			)
				return reply?.(exchange);
			const used = exchange.lines.reduce((sum, { text }) => sum + text.length / 4, 0);
			const last = Math.round(4 * (threshold - 4000 - used));
			return { calls: [{ name: "work", arguments: { step: steps, of: steps, size: last } }] };
		};
		return this.work(steps, size).finally(() => Object.assign(this.emulator, { respond: reply }));
	}

	crossThreshold() {
		return this.prompt(`Note OVER-${++this.#facts}. ${filler(20_000)}`);
	}

	/** Asks the model for every fact that reaches it. */
	async recall() {
		await this.prompt("Now recall it all.");
		return this.session.getLastAssistantText().split(" ").slice(2);
	}

	/** Runs `/compact` and returns the entry. */
	async compact(instructions) {
		await this.session.compact(instructions);
		return this.compactions.at(-1);
	}

	/** Runs `/provider-compaction` and returns what it showed. */
	async command(args = "") {
		await this.session.prompt(`/provider-compaction ${args}`.trim());
		return this.notices.pop();
	}
}

/** Starts Pi for one test, which fails if an extension throws or a secret is shown. */
export async function startPi(t, options = {}) {
	const pi = await Pi.start(options);
	t.after(async () => {
		await pi.stop();
		assert.deepEqual(pi.errors, []);
		assert.doesNotMatch([...pi.notices, ...pi.statuses].join(), /s3cret/);
	});
	return pi;
}

/** Starts Pi with a conversation that has been compacted once, and returns the facts in it too. */
export async function startCompacted(t, options) {
	const pi = await startPi(t, options);
	const facts = await pi.chat();
	await pi.compact();
	return { pi, facts };
}

/** Plays a scene on Pi alone and then with the extension, and returns what each play returned. */
export async function besidePi(t, options, play) {
	const alone = await play(await startPi(t, { ...options, alone: true }));
	const pi = await startPi(t, options);
	return { alone, ours: await play(pi), pi };
}
