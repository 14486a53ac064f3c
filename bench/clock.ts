import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { setImmediate } from "node:timers/promises";
import { Gzip } from "node:zlib";

/** Shorter timers are the plumbing of sockets and streams. They run in real time, and take none on this clock. */
export const SHORTEST_TIMER_MS = 1000;

const NEVER_MS = 2 ** 31 - 1;
const SOCKET_CHANNELS = ["net.client.socket", "net.server.socket"];
/** Handles that are open for as long as the process runs, and do not mean that work is under way. */
const STANDING = /^(TCP|Pipe|TTY|Process|Signal)/;
/** A closed socket or a finished read takes a few rounds of the event loop to reach whoever waits for it. */
const QUIET_ROUNDS = 4;

/** Node's list of active resources leaves out two things on other threads: compression, and compiling `fetch`'s parser. */
function watchOtherThreads() {
	const allCodecs = Object.getPrototypeOf(Object.getPrototypeOf(Gzip.prototype));
	const { _transform } = allCodecs;
	const { compile } = WebAssembly;
	let pending = 0;
	allCodecs._transform = function (chunk, encoding, done) {
		pending++;
		_transform.call(this, chunk, encoding, (...outcome) => {
			pending--;
			done(...outcome);
		});
	};
	WebAssembly.compile = (bytes) => {
		pending++;
		return compile(bytes).finally(() => pending--);
	};
	const stop = () => {
		allCodecs._transform = _transform;
		WebAssembly.compile = compile;
	};
	return { isBusy: () => pending > 0, stop };
}

/**
 * Runs `action` on a clock that stands still while anything in this process has work to do, and otherwise jumps to
 * the next timer. Results therefore do not depend on the machine's speed or load. Both ends of every socket must be in
 * this process.
 */
export async function onVirtualClock(action) {
	const real = { Date, setTimeout, clearTimeout };
	const timers = new Map();
	const sockets = new Set();
	const otherThreads = watchOtherThreads();
	let now = Date.now();
	let isRunning = true;

	globalThis.Date = class extends real.Date {
		static now = () => now;
		constructor(...args) {
			super(...(args.length > 0 ? args : [now]));
		}
	};
	globalThis.setTimeout = (callback, ms, ...args) => {
		if (!(ms >= SHORTEST_TIMER_MS)) return real.setTimeout(callback, ms, ...args);
		const handle = real.setTimeout(() => {}, NEVER_MS).unref();
		handle.ref = () => handle;
		handle.refresh = () => {
			timers.set(handle, { at: now + ms, fire: () => callback(...args) });
			return handle;
		};
		return handle.refresh();
	};
	globalThis.clearTimeout = (handle) => {
		timers.delete(handle);
		real.clearTimeout(handle);
	};
	const watch = ({ socket }) => sockets.add(socket.once("close", () => sockets.delete(socket)));
	for (const channel of SOCKET_CHANNELS) subscribe(channel, watch);

	function isBusy() {
		let bytesInFlight = 0;
		for (const socket of sockets) {
			if (socket.connecting) return true;
			bytesInFlight += socket.bytesWritten - socket.bytesRead;
		}
		if (bytesInFlight !== 0 || otherThreads.isBusy()) return true;
		return process.getActiveResourcesInfo().some((name) => !STANDING.test(name));
	}

	async function advance() {
		for (let quiet = 0; isRunning; ) {
			await setImmediate();
			quiet = isBusy() ? 0 : quiet + 1;
			if (quiet < QUIET_ROUNDS || timers.size === 0) continue;
			const [handle, { at, fire }] = [...timers].reduce((first, other) => (other[1].at < first[1].at ? other : first));
			clearTimeout(handle);
			now = at;
			quiet = 0;
			fire();
		}
	}

	const sleep = (ms) => new Promise((fire) => timers.set({}, { at: now + ms, fire }));
	try {
		return await Promise.race([action(sleep), advance()]);
	} finally {
		isRunning = false;
		otherThreads.stop();
		for (const channel of SOCKET_CHANNELS) unsubscribe(channel, watch);
		Object.assign(globalThis, real);
	}
}
