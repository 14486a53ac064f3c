import { describe, test } from "node:test";
import type { Adapter } from "./contract.ts";
import { CHECKS, type Samples } from "./testing/checks.ts";

export type { Samples };

/** Declares the conformance tests for an adapter. Call it at the top level of a `node:test` file. */
export function testAdapter(adapter: Adapter, samples: Samples): void {
	describe(`adapter ${adapter.id}`, () => {
		for (const [name, check] of Object.entries(CHECKS)) test(name, () => check(adapter, samples));
	});
}

/** The same checks without a test runner: the name of each that fails, and why. */
export function checkAdapter(adapter: Adapter, samples: Samples): { name: string; error: unknown }[] {
	return Object.entries(CHECKS).flatMap(([name, check]) => {
		try {
			check(adapter, samples);
			return [];
		} catch (error) {
			return [{ name, error }];
		}
	});
}
