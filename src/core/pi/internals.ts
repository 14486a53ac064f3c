import type {
	Extension,
	ExtensionAPI,
	ExtensionContext,
	ExtensionRunner,
	SettingsManager,
} from "@earendil-works/pi-coding-agent";
// As a namespace, so that a name that a later Pi stops exporting is merely undefined.
import * as Pi from "@earendil-works/pi-coding-agent";
import { isObject } from "../../strings.ts";

// Two things that we need are beyond Pi's extension API: to run before and after every other extension's hooks, and to
// say when a compaction is due. This file finds the objects that allow them, and checks every member that we use.

const RUNNER = Symbol.for("pi-provider-compaction.runner");
const RUNNER_METHODS = ["emit", "emitContext", "emitBeforeProviderRequest", "createCommandContext"] as const;

/** The members that we use of Pi's `ExtensionRunner`, which calls the hooks of one session. */
export interface Runner extends Pick<ExtensionRunner, (typeof RUNNER_METHODS)[number]> {
	extensions: Extension[];
	/** What the `pi` object of every extension delegates to. */
	runtime: { createContext(): ExtensionContext };
}

/** Patches Pi's runner class, once per process, so that each context refers to the runner that created it. */
export function exposeRunners(): void {
	const prototype = Pi.ExtensionRunner?.prototype;
	if (typeof prototype?.createContext !== "function" || RUNNER in prototype) return;
	const { createContext } = prototype;
	Reflect.set(prototype, RUNNER, true);
	Reflect.set(prototype, "createContext", function (this: ExtensionRunner, ...args: []) {
		const ctx = createContext.apply(this, args);
		Reflect.defineProperty(ctx, RUNNER, { value: this });
		return ctx;
	});
}

export function findRunner(ctx: ExtensionContext): Runner | undefined {
	const runner: unknown = Reflect.get(ctx, RUNNER);
	return isRunner(runner) ? runner : undefined;
}

function isRunner(runner: unknown): runner is Runner {
	const isExtension = (extension: unknown): boolean =>
		isObject(extension) &&
		typeof extension.path === "string" &&
		extension.handlers instanceof Map &&
		extension.commands instanceof Map;
	return (
		isObject(runner) &&
		RUNNER_METHODS.every((name) => typeof runner[name] === "function") &&
		isObject(runner.runtime) &&
		typeof runner.runtime.createContext === "function" &&
		Array.isArray(runner.extensions) &&
		runner.extensions.every(isExtension)
	);
}

/**
 * Whether `pi` acts on this context's session. Sessions that share a resource loader share one `pi` object, which acts
 * on the newest of them, and throws once any of them is disposed of.
 */
export function actsOn(pi: ExtensionAPI, ctx: ExtensionContext): boolean {
	try {
		pi.getThinkingLevel();
		return (findRunner(ctx)?.runtime.createContext() ?? ctx).sessionManager === ctx.sessionManager;
	} catch {
		return false;
	}
}

/** The session's own settings manager, which is the `this` of the call that `pi.getSettings()` makes. */
export function findSettingsManager(pi: ExtensionAPI): SettingsManager | undefined {
	const { prototype } = Pi.SettingsManager;
	const { getSettings } = prototype;
	let found: SettingsManager | undefined;
	const isWatched = Reflect.set(prototype, "getSettings", function (this: SettingsManager, ...args: []) {
		found = this;
		return getSettings.apply(this, args);
	});
	try {
		pi.getSettings();
	} finally {
		if (isWatched) Reflect.set(prototype, "getSettings", getSettings);
	}
	return found;
}

/** Replaces a method on one object until the signal aborts. Returns a function that calls the original. */
export function override<Target extends object, Name extends keyof Target>(
	target: Target,
	name: Name,
	until: AbortSignal,
	method: Target[Name] & CallableFunction,
): Target[Name] {
	const own = Object.hasOwn(target, name) ? target[name] : undefined;
	// The class is looked up at each call, in case another extension wraps it later.
	const original = (...args: unknown[]): unknown =>
		Reflect.apply(own ?? Object.getPrototypeOf(target)[name], target, args);
	const wrapper = (...args: unknown[]): unknown => Reflect.apply(until.aborted ? original : method, target, args);
	Reflect.set(target, name, wrapper);
	until.addEventListener("abort", () => {
		// If something has wrapped our wrapper since, ours has to stay, and from now on only forwards calls.
		if (target[name] !== wrapper) return;
		if (own) Reflect.set(target, name, own);
		else Reflect.deleteProperty(target, name);
	});
	return original as Target[Name];
}
