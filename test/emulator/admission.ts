/** The requests that a server has open, of which only so many are served at a time. */
export class Admission {
	readonly #open = new Map<object, () => void>();
	readonly #slots: () => number;

	constructor(slots: () => number) {
		this.#slots = slots;
	}

	get size(): number {
		return this.#open.size;
	}

	/** Returns a promise only if the request has to queue. It also settles if the request leaves the queue. */
	enter(request: object): Promise<void> | undefined {
		const { promise, resolve } = Promise.withResolvers<void>();
		this.#open.set(request, resolve);
		return this.size > this.#slots() ? promise : undefined;
	}

	leave(request: object): void {
		this.#open.get(request)?.();
		this.#open.delete(request);
		for (const admit of [...this.#open.values()].slice(0, this.#slots())) admit();
	}
}
