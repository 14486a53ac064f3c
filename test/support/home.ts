import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { getModel, getProviders } from "@earendil-works/pi-ai/compat";
import { ModelConfig } from "../../node_modules/@earendil-works/pi-coding-agent/dist/core/model-config.js";
import { ROUTES } from "./routes.ts";

/** What a Pi under test may inherit. Everything else, such as a developer's own keys, is left behind. */
const INHERITED = /^(PATH|TMPDIR|TERM|LANG|NODE_.*|SSL_CERT_.*|FORCE_COLOR)$/;

/** Every route has a key. Should one be lost, the cloud SDKs must still not ask a metadata server for another. */
const NO_CLOUD_LOOKUPS = { AWS_EC2_METADATA_DISABLED: "true", METADATA_SERVER_DETECTION: "none" };

export const DEFAULT_WINDOW = 60_000;

/** A scratch home in which every provider that Pi knows points at the emulator. */
export class Home {
	root = realpathSync(mkdtempSync(join(tmpdir(), "pi-home-")));
	agentDir = join(this.root, ".pi", "agent");
	cwd = join(this.root, "project");

	/**
	 * `windows` and `models` are keyed by route, and a window of "catalogue" is the model's real one. `pi` holds Pi's
	 * settings, and `settings` ours.
	 */
	constructor(emulator, { route = "openai", window = DEFAULT_WINDOW, windows = {}, models = {}, pi = {}, settings }) {
		mkdirSync(this.cwd);
		const providers = Object.fromEntries(getProviders().map((id) => [id, { baseUrl: `${emulator.url}/unused` }]));
		const auth = {};
		const limits = {};
		// Routes that share a provider differ in their login. The one under test comes last, so it wins.
		for (const name of [...Object.keys(ROUTES).reverse(), route]) {
			const listed = getModel(ROUTES[name].provider, ROUTES[name].model) ?? getModel("openai", "gpt-6.2-sol");
			const { provider, model, api, path, credential, compat, cost = listed.cost } = ROUTES[name];
			const size = windows[name] ?? window;
			const overrides = { contextWindow: size === "catalogue" ? listed.contextWindow : size, compat, ...models[name] };
			providers[provider] = api
				? {
						baseUrl: emulator.url + path,
						api,
						models: [
							{ id: model, reasoning: api === "openai-responses", input: ["text", "image"], cost, ...overrides },
						],
					}
				: { baseUrl: emulator.url + path, modelOverrides: { [model]: overrides } };
			auth[provider] = credential;
			limits[`${path.split("/")[1]} ${model}`] = overrides.contextWindow;
		}
		emulator.windowOf = (backend, model) => limits[`${backend} ${model}`] ?? 272_000;

		this.write("models.json", { providers });
		this.write("auth.json", auth);
		this.write("settings.json", {
			defaultProvider: ROUTES[route].provider,
			defaultModel: ROUTES[route].model,
			// Pi 1.9 would open on a full-screen introduction.
			radiusIntroShown: true,
			retry: { baseDelayMs: 1 },
			...pi,
			compaction: { reserveTokens: 10_000, keepRecentTokens: 1000, ...pi.compaction },
		});
		if (settings || ROUTES[route].settings) {
			this.write("pi-provider-compaction.json", { ...ROUTES[route].settings, ...settings });
		}
	}

	get env() {
		const inherited = Object.entries(process.env).filter(
			([name]) => INHERITED.test(name) && name !== "NODE_TEST_CONTEXT",
		);
		const own = { HOME: this.root, PI_CODING_AGENT_DIR: this.agentDir, PI_OFFLINE: "1" };
		return { ...Object.fromEntries(inherited), ...NO_CLOUD_LOOKUPS, ...own };
	}

	/** Pi would ignore a models.json that it cannot read, and so aim at the real hosts. */
	async assertOnLoopback() {
		assert.equal((await ModelConfig.load(join(this.agentDir, "models.json"))).getError(), undefined);
	}

	/** Writes a file, relative to the agent directory. */
	write(name, content) {
		const path = name.startsWith(this.root) ? name : join(this.agentDir, name);
		mkdirSync(dirname(path), { recursive: true });
		writeFileSync(
			path,
			typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content),
		);
		return path;
	}

	/** Changes a JSON file in the agent directory. */
	edit(name, change) {
		const value = JSON.parse(readFileSync(join(this.agentDir, name), "utf8"));
		change(value);
		this.write(name, value);
	}

	remove() {
		rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
	}
}
