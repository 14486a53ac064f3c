/** Makes time in this process pass `SPEED` times faster, for Pi, the extension and the emulator alike. */
export const SPEED = 100;

/** Shorter timers are the plumbing of sockets and streams, which must keep real time. */
const SHORTEST_SCALED_MS = 60_000;

export function speedUpClock() {
	const RealDate = Date;
	const [origin, start] = [RealDate.now(), performance.now()];
	const now = () => Math.round(origin + (performance.now() - start) * SPEED);
	globalThis.Date = class extends RealDate {
		static now = now;
		constructor(...args) {
			super(...(args.length > 0 ? args : [now()]));
		}
	};
	const realSetTimeout = setTimeout;
	globalThis.setTimeout = (callback, ms, ...args) =>
		realSetTimeout(callback, ms >= SHORTEST_SCALED_MS ? ms / SPEED : ms, ...args);
}
