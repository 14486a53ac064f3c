/**
 * A made-up day's work on a ticket shop, with what makes real conversations hard to search: text that is written, read
 * and edited, repeated todo lists, results that go stale, and replies that repeat the user's words.
 */
import { assistant, call, result, user } from "../test/support/history.ts";

/** Each turn appends itself to a session. */
export const prompt = (text) => (manager) => user(manager, text);
export const reply = (text) => (manager) => assistant(manager, text);
export const tool = (name, args, text) => (manager) => {
	const id = `call_${manager.getLeafId()}`;
	assistant(manager, [call(id, name, args)]);
	result(manager, id, text);
};
export const bash = (command, output) => tool("bash", { command }, output);
export const read = (path, text) => tool("read", { path }, text);
const write = (path, content) => tool("write", { path, content }, `Wrote ${content.length} bytes to ${path}`);
const edit = (path, oldText, newText) => tool("edit", { path, oldText, newText }, `Replaced 1 block in ${path}.`);

const TASKS = ["Expire seat holds", "Fix the double booking", "Verify webhook signatures", "Refunds", "Invoice export"];
function todos(done) {
	const status = (index) => (index < done ? "completed" : "pending");
	return tool("todo", { todos: TASKS.map((content, index) => ({ content, status: status(index) })) }, "Updated.");
}

const HOLDS = `import { db } from "../db/client";

export const HOLD_MINUTES = 15;

/** Reserves seats for a basket until the hold expires. */
export async function placeHold(basketId: string, seatIds: string[]): Promise<Hold> {
  const free = await db.seats.findFree(seatIds);
  if (free.length < seatIds.length) throw new SeatTakenError(seatIds);
  return db.holds.insert({ basketId, seatIds, expiresAt: minutesFromNow(HOLD_MINUTES) });
}

export async function sweepExpiredHolds(batch = 250): Promise<number> {
  return db.holds.deleteExpired(batch);
}`;
const WEBHOOK = `const TOLERANCE_SECONDS = 300;

export function verifySignature(rawBody: Buffer, header: string, secret: string): boolean {
  const { timestamp, digest } = parseHeader(header);
  if (Math.abs(now() - timestamp) > TOLERANCE_SECONDS) return false;
  return timingSafeEqual(hmac("sha256", secret, rawBody), digest);
}`;
const COMPOSE = `services:
  postgres:
    image: postgres:16.4
    ports: ["5544:5432"]
    environment: { POSTGRES_DB: boxoffice_dev }
  mailpit:
    image: axllent/mailpit
    ports: ["8026:8025"]`;
const CHANGELOG = Array.from({ length: 240 }, (_, index) => {
	const verbs = ["Fixed", "Added", "Removed", "Renamed", "Tested", "Stopped logging", "Documented"];
	const things = "seat hold,refund,webhook,invoice,migration,branch,timeout,user rule,commit,export,lock".split(",");
	const places = ["checkout", "admin page", "staging deploy", "database", "payment worker"];
	return `- 1.${index}: ${verbs[index % 7]} the ${things[index % 11]} in the ${places[index % 5]}.`;
}).join("\n");

export const STORY = [
	prompt(
		"Customers are getting sold the same seat twice on busy on-sales. Work out why and fix it, then do the other " +
			"things in the backlog. We're on pnpm here, so no npm or yarn please.",
	),
	reply("I'll start with the layout of the repository and the backlog, then look at how seats are booked."),
	bash("ls src src/booking", "booking db invoices payments server.ts\n\nsrc/booking:\nbasket.ts confirm.ts seatmap.ts"),
	read("CHANGELOG.md", CHANGELOG),
	read("docker-compose.yml", COMPOSE),
	todos(0),
	bash("pnpm test", "FAIL test/confirm.test.ts\nFAIL test/refund.test.ts\nTests: 7 failed, 131 passed, 138 total"),
	write("src/booking/holds.ts", HOLDS),
	prompt("15 is way too long, people camp on the front row. make it 8"),
	edit("src/booking/holds.ts", "export const HOLD_MINUTES = 15;", "export const HOLD_MINUTES = 8;"),
	reply("Holds now expire after 8 minutes. Next is the double booking."),
	todos(1),
	read("src/booking/holds.ts", HOLDS.replace("15", "8")),
	bash(
		"node scripts/stampede.js --buyers 400 --seats 50",
		"400 buyers, 50 seats\nsold: 57\noversold seats: A4 A9 B2 B3 C1 C7 D5\np95 latency 412ms",
	),
	reply(
		"Reproduced. The cause is a check-then-insert race: placeHold reads the free seats and inserts in two separate " +
			"statements, so two buyers can both see a seat as free.\n\nThere are three ways out:\n1. A Redis lock per seat.\n" +
			"2. SERIALIZABLE transactions with retries.\n3. A partial unique index on live holds.\n\nI recommend the third.",
	),
	prompt("No redis, ops refuse to run another stateful thing. Index is fine."),
	write(
		"migrations/0042_unique_live_hold.sql",
		"CREATE UNIQUE INDEX CONCURRENTLY holds_one_per_seat ON holds (event_id, seat_id) WHERE released_at IS NULL;",
	),
	bash("pnpm db:migrate", "Applying 0042\nerror: CREATE INDEX CONCURRENTLY cannot run inside a transaction block"),
	reply("The runner wraps each file in a transaction. A first line of `-- dbmate:no-transaction` turns that off."),
	bash("pnpm db:migrate", "Applying 0042\nApplied in 1.8s"),
	bash("node scripts/stampede.js --buyers 400 --seats 50", "400 buyers, 50 seats\nsold: 50\np95 latency 268ms"),
	bash('git commit -am "Stop overselling with a unique index"', "[fix/oversell 7c1e9ab] 4 files changed"),
	prompt("hey, I didn't ask for that. don't commit anything until I've looked at the diff. and never touch legacy/"),
	reply(
		"Understood: I will not commit again before you have reviewed the changes, and I will leave that folder alone.",
	),
	todos(2),
	write("src/payments/webhook.ts", WEBHOOK),
	bash(
		"pnpm vitest run test/webhook.test.ts",
		"FAIL accepts a genuine event\nAssertionError: expected 401 to be 204\n  at test/webhook.test.ts:31:24",
	),
	read("src/server.ts", 'app.use(express.json());\napp.post("/hooks/paylane", handlePaylane);\napp.listen(4310);'),
	reply(
		"The signature check fails because express.json() parses the body first, and the re-serialised bytes differ from " +
			"those that were signed. I mounted express.raw() on that route ahead of it.",
	),
	read("src/payments/webhook.ts", WEBHOOK),
	bash("grep -rn PAYLANE .env.example", ".env.example:12:PAYLANE_SIGNING_KEY=\n.env.example:13:PAYLANE_MERCHANT="),
	bash("pnpm test", "FAIL test/refund.test.ts\nTests: 3 failed, 141 passed, 144 total"),
	todos(3),
	prompt(
		"For refunds: full amount up to 48h before doors, half after that, nothing once the show has started. " +
			"The booking fee is always ours. Amounts are integer cents everywhere, I never want to see a float.",
	),
	write(
		"src/payments/refund.ts",
		"export function refundableCents(order: Order, at: Date): number {\n  const hours = hoursUntil(order.doors, at);\n" +
			"  if (hours <= 0) return 0;\n  return hours >= 48 ? order.faceValue : Math.floor(order.faceValue / 2);\n}",
	),
	bash("pnpm tsc --noEmit", "src/payments/refund.ts(2,34): error TS2339: Property 'doors' does not exist on 'Order'."),
	edit("src/payments/refund.ts", "hoursUntil(order.doors, at)", "hoursUntil(order.event.doorsOpenAt, at)"),
	reply(
		"One refund test is flaky. It builds its dates in local time, so it breaks over the daylight saving change in " +
			"Europe/Lisbon. I pinned TZ=UTC in vitest.config.ts.",
	),
	prompt("退款邮件的标题改成“您的退款已受理”，不要带订单号。"),
	todos(4),
	prompt("Accounting wants the invoices as CSV. Their Excel is German so semicolons, and Annika needs it by Thursday."),
	bash("pnpm add csv-stringify", "dependencies:\n+ csv-stringify 6.5.2\n\nDone in 2.1s"),
	bash("node scripts/export.js --year 2025", "FATAL ERROR: Reached heap limit Allocation failed - out of memory"),
	reply(
		"The export loaded all 1.9 million rows at once. It now streams them through a cursor, 5,000 at a time, and " +
			"peaks at 140 MB. I also tried exceljs and dropped it, since it buffers the whole workbook.",
	),
	prompt("umlauts are garbled when she opens it"),
	edit("src/invoices/export.ts", 'stringify({ delimiter: ";" })', 'stringify({ delimiter: ";", bom: true })'),
	reply("Excel guessed the wrong encoding. The file now starts with a byte order mark."),
	prompt("Actually marketing complained about the holds, bump them to 12 minutes."),
	edit("src/booking/holds.ts", "export const HOLD_MINUTES = 8;", "export const HOLD_MINUTES = 12;"),
	bash("pnpm lint", "src/invoices/export.ts:44:7 warning Unexpected await inside a loop no-await-in-loop\n1 problem"),
	bash("pnpm test", "Tests: 152 passed, 152 total"),
	todos(5),
	prompt("Looks good. Open a PR against release/3.8, not main, and put Tomasz on as reviewer."),
	bash("gh pr create --base release/3.8 --reviewer tkowal --fill", "https://git.example/boxoffice/pull/617"),
	bash("./deploy.sh staging --skip-seed", "Pushing image boxoffice:3.8.0-rc2\nHealthy after 34s"),
	reply(
		"Everything is on staging. Still open: the sweeper has no metrics, and partial refunds of group orders are not " +
			"handled. The production migration should run outside on-sale hours.",
	),
];
