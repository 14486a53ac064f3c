/** Moves the time of day for the whole process, entries' timestamps included, until it is disposed. No timer fires. */
export class Clock {
	readonly #real = Date;
	#offset = 0;

	constructor() {
		const now = () => this.#real.now() + this.#offset;
		globalThis.Date = new Proxy(Date, {
			construct: (real, args) => Reflect.construct(real, args.length > 0 ? args : [now()]),
			get: (real, name) => (name === "now" ? now : real[name]),
		});
	}

	pass(minutes) {
		this.#offset += minutes * 60_000;
	}

	[Symbol.dispose]() {
		globalThis.Date = this.#real;
	}
}
