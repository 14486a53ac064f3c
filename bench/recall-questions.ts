import { background, dice, SERVICES, serviceLog, turn } from "./recall-history.ts";

/**
 * Questions come from templates, in the way that models search: a few keywords or a short question, with words left
 * out, reordered, inflected or swapped for others, and with words that the text does not have. Each has `evidence`,
 * a string that the right entry holds.
 */
const PER_KIND = 30;

/** What the text calls a thing, and then what a question may call it. */
const SETTINGS = [
	["connection pool size", "pool size", "db connection pool", "max connections pool"],
	["request timeout", "timeout", "timeout for requests", "request time limit"],
	["retry limit", "retries", "max retries", "number of retry attempts"],
	["listening port", "port", "port number", "listens on port"],
	["batch size", "batch size", "size of batches", "items per batch"],
	["cache lifetime", "cache lifetime", "cache TTL", "cache expiry"],
];
const INCIDENTS = [
	["deadlock detected while updating row", "deadlock", "database deadlock row"],
	["certificate has expired for host", "expired certificate", "TLS cert expired"],
	["JavaScript heap out of memory in worker", "out of memory", "OOM heap crash"],
	["ENOSPC: no space left on device, write", "ENOSPC", "disk full no space"],
	["duplicate key value violates unique constraint", "unique constraint violation", "duplicate key"],
	["connect ECONNREFUSED on upstream", "ECONNREFUSED", "connection refused upstream"],
];
const RULES = [
	["Never edit the generated files of", "generated files", "don't modify generated"],
	["Ask me before you add a dependency to", "adding dependencies", "new dependency permission"],
	["Keep the public API backwards compatible in", "backward compatibility", "public API breaking changes"],
	["Do not deploy on Fridays when it touches", "Friday deploys", "deployment restriction"],
];
const COMMANDS = [
	["pg_dump --schema-only --no-owner -d", "pg_dump", "dump schema"],
	["docker build --no-cache --platform linux/arm64 -t", "docker build", "built arm64 image"],
	["helm rollback --wait --namespace staging", "helm rollback", "rollback staging"],
	["npx prisma migrate deploy --schema", "prisma migrate", "migration"],
];
const CHINESE_OWNERS = ["订单服务", "支付网关", "用户中心", "库存系统", "消息队列", "搜索引擎"];
const CHINESE_SETTINGS = [
	["超时时间", "超时"],
	["最大重试次数", "重试几次"],
	["数据库连接池大小", "连接池"],
	["日志保留天数", "日志保留多久"],
	["缓存过期时间", "缓存多久过期"],
];

const pairs = (firsts, seconds) => firsts.flatMap((first) => seconds.map((second) => [first, second]));
const humps = (name) => name.replace(/([a-z\d])([A-Z])/g, "$1 $2").toLowerCase();

/** Things said or seen once, each with the turns to put into the history, in order. */
function planted(random) {
	const { pick, int, hex, shuffle } = random;
	const some = (firsts, seconds, make) => shuffle(pairs(firsts, seconds)).slice(0, PER_KIND).map(make);
	return {
		"A value that was later changed": some(SERVICES, SETTINGS, ([service, [name, ...asked]]) => {
			const say = () =>
				pick([
					(value) => turn.prompt(`Set the ${name} of the ${service} service to ${value}.`),
					(value) => turn.prompt(`For ${service}, let's go with ${value} as the ${name}.`),
					(value) => turn.reply(`I changed the ${service} ${name} to ${value}, and the tests pass.`),
				])(int(10, 9999));
			const turns = [say(), say(), say()];
			const what = pick(asked);
			const query = pick([
				`${service} ${what}`,
				`what ${what} did we decide for ${service}?`,
				`${what} ${service} config`,
			]);
			return { turns, evidence: turns.at(-1).text, query };
		}),
		"A rule from the user": some(SERVICES, RULES, ([service, [rule, ...asked]]) => {
			const evidence = `${rule} ${service}.`;
			const what = pick(asked);
			const query = pick([
				`${what} ${service}`,
				`user instruction about ${what} in ${service}`,
				`${service} rule ${what}`,
			]);
			return { turns: [turn.prompt(`One more thing. ${evidence} Carry on.`)], evidence, query };
		}),
		"An error in a long log": some(SERVICES, INCIDENTS, ([service, [message, ...asked]]) => {
			const lines = serviceLog(random, service, int(40, 160));
			const evidence = `${message} ${hex(6)}`;
			const at = int(0, lines.length - 1);
			lines[at] = lines[at].replace(/(?:INFO|DEBUG|WARN|ERROR).*/, `ERROR ${evidence}`);
			const what = pick(asked);
			const query = pick([`${service} ${what}`, `${what} error in ${service} logs`, `why did ${service} fail ${what}`]);
			const command = `kubectl logs deploy/${service}`;
			return { turns: [turn.tool("incident", "bash", { command }, lines.join("\n"))], evidence, query };
		}),
		"A command that was run": some(SERVICES, COMMANDS, ([service, [start, ...asked]]) => {
			const evidence = `${start} ${service}_${hex(4)}`;
			const what = pick(asked);
			const query = pick([
				`${what} ${service}`,
				`${what} command for ${service}`,
				`how did I run ${what} on ${service}`,
			]);
			return {
				turns: [{ ...turn.tool("command", "bash", { command: evidence }, "ok"), text: evidence }],
				evidence,
				query,
			};
		}),
		"A prompt in Chinese": some(CHINESE_OWNERS, CHINESE_SETTINGS, ([owner, [name, asked]]) => {
			const evidence = `把${owner}的${name}改成${int(2, 900)}`;
			const query = pick([`${owner} ${asked}`, `${owner}的${name}是多少`, `之前说的${owner}${asked}`]);
			return { turns: [turn.prompt(`请${evidence}，然后重新跑一遍测试。`)], evidence, query };
		}),
	};
}

/** Things found in the real text. One that many entries share has no right entry, and is not asked about. */
function found(random, turns) {
	const { pick, int, chance, shuffle } = random;
	const isRare = (evidence) => turns.filter(({ text }) => text.includes(evidence)).length <= 3;
	const some = (kind, pattern, ask) =>
		shuffle(turns.filter((each) => each.kind === kind))
			.values()
			.flatMap(({ text, path }) =>
				shuffle([...text.matchAll(pattern)])
					.slice(0, kind === "code" ? 2 : 4)
					.map((match) => ({ match, path })),
			)
			.filter(({ match }) => isRare(match[0]))
			.map(({ match, path }) => ({ evidence: match[0], query: ask(match[1], path) }))
			.take(PER_KIND)
			.toArray();
	const inflect = (word) => (word.endsWith("s") ? word.slice(0, -1) : word.replace(/ed$/, "ing"));
	const keywords = (sentence) => {
		const words = [...new Set(sentence.match(/\w{4,}/g))];
		const kept = new Set(shuffle(words).slice(0, int(4, 5)));
		const chosen = words.filter((word) => kept.has(word)).map((word) => (chance(0.3) ? inflect(word) : word));
		return (chance(0.5) ? shuffle(chosen) : chosen).join(" ");
	};
	const fileName = (path) => path.split("/").slice(-int(1, 2)).join("/");
	return {
		"A function, by its name or its words": some("code", /function ([a-z]+(?:[A-Z][a-z]+){2,})\(/g, (name, path) =>
			pick([
				name,
				`${name} implementation`,
				`where is ${name} defined`,
				`${humps(name)} function`,
				`${fileName(path)} ${name}`,
			]),
		),
		"A comment, half remembered": some("code", /(?:\/\/|\*) ([A-Z][a-z]+(?: [\w,']+){9,})/g, (sentence) =>
			pick([keywords(sentence), `comment about ${keywords(sentence)}`, `${keywords(sentence)} docs`]),
		),
		"An error message in code": some("code", /Error\(["'`]([A-Za-z]+(?: [\w,.]+){5,})/g, (message) =>
			pick([keywords(message), `error ${keywords(message)}`, `"${message.split(" ").slice(0, 6).join(" ")}" thrown`]),
		),
		"A line in the compiler's log": some("trace", /Module name '([^']{12,})' was successfully resolved/g, (name) =>
			pick([`${name} resolved to`, `tsc resolution of ${name}`, `where did module ${name.split("/").at(-1)} resolve`]),
		),
	};
}

/** Writes a history of about `bytes` into a session. Each question comes back with the ids of its right entries. */
export function seedHistory(manager, seed, bytes) {
	const random = dice(seed);
	const plants = planted(random);
	const added = Object.values(plants).flatMap((questions) => questions.flatMap((question) => question.turns));
	const turns = background(random, bytes - added.reduce((sum, { text }) => sum + text.length, 0));
	const kinds = { ...found(random, turns), ...plants };
	for (const question of Object.values(plants).flat()) {
		const places = question.turns.map(() => random.int(0, turns.length)).sort((first, second) => first - second);
		for (const [index, place] of places.entries()) turns.splice(place + index, 0, question.turns[index]);
	}
	const ids = turns.map((each, index) => each.write(manager, index));
	manager.appendCompaction("The work so far.", turn.prompt("Go on.").write(manager), bytes / 4);

	const questions = Object.entries(kinds).flatMap(([kind, list]) =>
		list.map(({ query, evidence }) => ({
			kind,
			query,
			evidence,
			right: ids.filter((_, index) => turns[index].text.includes(evidence)),
		})),
	);
	return random.shuffle(questions);
}
