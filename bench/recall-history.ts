import { spawnSync } from "node:child_process";
import { globSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { assistant, call, result, user } from "../test/support/history.ts";
import { randomSource } from "./random.ts";

const ROOT = join(import.meta.dirname, "..");

export const SERVICES = "billing checkout inventory gateway mailer search scheduler ledger catalog uploads".split(" ");

/** Seeded choices. */
export function dice(seed) {
	const next = randomSource(`recall ${seed}`);
	const int = (low, high) => low + Math.floor(next() * (high - low + 1));
	return {
		int,
		chance: (share) => next() < share,
		pick: (values) => values[int(0, values.length - 1)],
		hex: (digits) =>
			int(0, 2 ** 32 - 1)
				.toString(16)
				.padStart(8, "0")
				.slice(0, digits),
		shuffle: (values) =>
			values
				.map((value) => [next(), value])
				.sort(([first], [second]) => first - second)
				.map(([, value]) => value),
	};
}

/** The installed packages' own files, in reads of up to 300 lines, without bundles and minified code. */
function* sourceReads(random) {
	const paths = globSync("**/*.{js,ts,md}", { cwd: join(ROOT, "node_modules") }).sort();
	for (const path of random.shuffle(paths.filter((path) => !/bundle|\.min\./.test(path)))) {
		const file = join(ROOT, "node_modules", path);
		if (!statSync(file).isFile()) continue;
		const lines = readFileSync(file, "utf8").split("\n");
		if (lines.length < 20 || lines.some((line) => line.length > 2000)) continue;
		for (let start = 0; start < Math.min(lines.length, 1500); start += 300) {
			yield { path, offset: start + 1, text: lines.slice(start, start + 300).join("\n") };
		}
	}
}

/** A real log: the compiler tracing how it resolves this project's imports. */
function compilerLog() {
	const args = [join(ROOT, "node_modules", "typescript", "bin", "tsc"), "--traceResolution", "--listFilesOnly"];
	const { stdout } = spawnSync(process.execPath, args, { cwd: ROOT, encoding: "utf8", maxBuffer: 2 ** 28 });
	return stdout.replaceAll(ROOT, "/app").split("\n");
}

/** A made-up log, with routine errors, so that the word "error" and a service's name single out nothing. */
export function serviceLog(random, service, lines) {
	const { pick, int, hex } = random;
	const events = [
		() => `INFO  ${pick(["GET", "POST"])} /v1/${pick(SERVICES)}/${int(1, 99999)} 200 ${int(2, 900)}ms`,
		() => `DEBUG cache ${pick(["hit", "miss"])} key=${pick(SERVICES)}:${hex(6)}`,
		() => `INFO  job ${hex(8)} finished, queue depth ${int(0, 400)}`,
		() => `WARN  slow query on ${pick(SERVICES)}_events took ${int(900, 9000)}ms`,
		() => `ERROR request to ${pick(SERVICES)} failed with status ${pick([429, 502, 503])}, retrying`,
	];
	const stamp = () => new Date(1.79e12 + int(0, 1e9)).toISOString();
	return Array.from({ length: lines }, () => `${stamp()} [${service}] req=${hex(8)} ${pick(events)()}`);
}

/** A conversation as a list of turns. `text` is what a question may be asked about, and `write` returns its entry's id. */
export const turn = {
	prompt: (text) => ({ kind: "prompt", text, write: (manager) => user(manager, text) }),
	reply: (text) => ({ kind: "reply", text, write: (manager) => assistant(manager, text) }),
	tool: (kind, name, args, text) => ({
		kind,
		text,
		path: args.path,
		write(manager, index) {
			const callEntry = assistant(manager, [call(`call_${index}`, name, args)]);
			const resultEntry = result(manager, `call_${index}`, text);
			return kind === "command" ? callEntry : resultEntry;
		},
	}),
};

/** About `bytes` of reading code and logs, with the small talk that goes with it. */
export function background(random, bytes) {
	const { pick, int, chance } = random;
	const trace = compilerLog();
	const turns = [];
	let size = 0;
	const add = (next) => {
		turns.push(next);
		size += next.text.length;
	};
	for (const { path, offset, text } of sourceReads(random)) {
		if (size >= bytes) return turns;
		const service = pick(SERVICES);
		if (chance(0.2)) add(turn.prompt(`Now look at ${path} and see whether the ${service} service needs a change.`));
		add(turn.tool("code", "read", { path, offset }, text));
		if (chance(0.2)) add(turn.reply(`I read ${path}. No error there, so I will check the ${service} logs and tests.`));
		if (chance(0.2)) {
			const log = serviceLog(random, service, int(20, 160)).join("\n");
			add(turn.tool("log", "bash", { command: `kubectl logs deploy/${service}` }, log));
		}
		if (chance(0.05)) {
			const start = int(0, trace.length - 60);
			const command = `tsc --traceResolution | tail -n +${start} | head -60`;
			add(turn.tool("trace", "bash", { command }, trace.slice(start, start + 60).join("\n")));
		}
	}
	throw new Error(`node_modules holds only enough source for ${size} bytes`);
}
