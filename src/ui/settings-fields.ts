import { closest } from "fastest-levenshtein";
import { modelName, type PiModel } from "../identity/route.ts";
import { compactAtTokens, WHOLE_NUMBER } from "../settings/compact-at.ts";
import { MAX_INSTRUCTIONS_LENGTH } from "../settings/keys.ts";
import type { Value } from "../settings/settings.ts";
import { percent, roughly, tokens } from "./format.ts";

export interface Choice {
	value: Value;
	description?: string;
}

/** How a value is typed in. */
export interface Typing {
	hint: string;
	/** The text that stands for a value. */
	write(value: Value): string;
	/** Throws, with advice, if the text is not a valid value or would have no effect. */
	read(text: string): Value;
}

/** How one kind of setting is shown and changed. */
export type Field = { show(value: Value): string } & (
	| { type: "switch" }
	| { type: "list"; choices: Choice[]; other?: Typing & { label: string } }
	| ({ type: "text" } & Typing)
);

export const SWITCH: Field = { type: "switch", show: (value) => (value ? "on" : "off") };

export const INSTRUCTIONS: Field = {
	type: "text",
	show: (value) => (value === "" ? "none" : `"${value}"`),
	hint: `Up to ${tokens(MAX_INSTRUCTIONS_LENGTH)} characters.`,
	write: String,
	read(text) {
		const excess = [...text].length - MAX_INSTRUCTIONS_LENGTH;
		if (excess > 0) throw new Error(`that is too long; cut ${tokens(excess)} of its characters`);
		return text;
	},
};

export interface SizeLimits {
	/** 0 if it is unknown. */
	contextWindow: number;
	least: number;
	/** The size at which the conversation is compacted anyway, and by what. */
	ceiling: { tokens: number; cause: string };
}

const ROUND_SIZES = [60, 80, 100, 150, 200, 300, 400, 500, 750].map((thousands) => thousands * 1000);

export function sizeField(preposition: string, limits: SizeLimits): Field {
	const { contextWindow, least, ceiling } = limits;
	const sizes = [least, ...ROUND_SIZES.filter((size) => size > least)].filter((size) => size < ceiling.tokens);
	return {
		type: "list",
		show(value) {
			if (value === false) return "off";
			const size = `${tokens(compactAtTokens(String(value), contextWindow) ?? 0)} tokens`;
			if (!String(value).includes("%")) return `${preposition} ${size}`;
			return `${preposition} ${value}${contextWindow ? ` (${size})` : ""}`;
		},
		choices: [
			{ value: false },
			...sizes.map((value) => ({
				value,
				description: contextWindow ? `${percent(value, contextWindow)} of the window` : undefined,
			})),
		],
		other: {
			label: "another size",
			hint: "Tokens, such as 200k or 200,000, or a share of the window, such as 60%.",
			write: (value) => (value === false ? "" : String(value)),
			read(text) {
				if (/^(off|false)$/i.test(text)) return false;
				const problem = whyUselessSize(text, limits);
				if (problem) throw new Error(problem);
				return readWholeNumber(text) ?? text;
			},
		},
	};
}

/** Why a size would have no effect, with advice on a better one. */
export function whyUselessSize(text: string, { contextWindow, least, ceiling }: SizeLimits): string | undefined {
	const size = compactAtTokens(text, contextWindow);
	if (size === undefined) {
		if (/^0?\.\d+$/.test(text)) return `for a share of the window, write ${percent(Number(text), 1)}`;
		return "write a size as 200000, 200,000, 200k, 0.2M or 60%";
	}
	if (text.includes("%") && !contextWindow) return "this model's window is unknown, so give the size in tokens";
	const anyway = `${ceiling.cause} at ${tokens(ceiling.tokens)} tokens`;
	if (least >= ceiling.tokens) return `${anyway}, and no size below ${tokens(least)} leaves room to work`;
	if (size >= ceiling.tokens) return `${anyway}; choose a smaller size`;
	if (size >= least) return undefined;
	const isThousandsMeant = size * 1000 >= least && size * 1000 < ceiling.tokens;
	const fix = isThousandsMeant ? `for ${tokens(size * 1000)}, write ${size}k` : `choose ${tokens(least)} or more`;
	return `${tokens(size)} tokens leave no room to work; ${fix}`;
}

/** `candidates` are the models that can compact in place of the one in use. */
export function modelField(candidates: PiModel[]): Field {
	const price = ({ cost }: PiModel): number => (cost.input > 0 ? cost.input : Number.MAX_VALUE);
	const cheapestFirst = candidates.toSorted((first, second) => price(first) - price(second));
	const byName = {
		label: "type its name",
		hint: "A model's id.",
		write: String,
		read(text: string): string {
			const problem = whyUselessModel(text, candidates);
			if (problem) throw new Error(problem);
			return text;
		},
	};
	return {
		type: "list",
		show: (value) => String(value).trim() || "the model in use",
		choices: [{ value: "" }, ...cheapestFirst.map((model) => ({ value: model.id, description: describeModel(model) }))],
		other: candidates.length > 0 ? byName : undefined,
	};
}

export function whyUselessModel(name: string, candidates: PiModel[]): string | undefined {
	if (candidates.some((model) => name === model.id || name === modelName(model))) return undefined;
	const ids = candidates.map(({ id }) => id);
	const fix = ids.length > 0 ? `the nearest is ${closest(name, ids)}` : "there is none, so choose the model in use";
	return `${name} is not another model with this provider, API and URL; ${fix}`;
}

export function describePrices({ cost }: PiModel): string {
	const dollars = (price: number): string =>
		price.toLocaleString("en", {
			style: "currency",
			currency: "USD",
			maximumFractionDigits: 3,
			trailingZeroDisplay: "stripIfInteger",
		});
	return cost.input > 0 ? `${dollars(cost.input)} in, ${dollars(cost.output)} out` : "no listed price";
}

function describeModel(model: PiModel): string {
	return `${describePrices(model)}, ${roughly(model.contextWindow)} window`;
}

/** `usable` are the protocols that can work here, and `automatic` is the one that "auto" picks. */
export function protocolField(usable: string[], automatic: string | undefined): Field {
	const describe = (id: string): string =>
		id === automatic ? "what auto uses here" : "test it with /provider-compaction check";
	return {
		type: "list",
		show: String,
		choices: [
			{ value: "auto", description: automatic ? `uses ${automatic} here` : "a text summary only, here" },
			...usable.map((id) => ({ value: id, description: describe(id) })),
			{ value: "summary", description: "a text summary only" },
			{ value: "none", description: "turns the whole extension off" },
		],
	};
}

interface Quantity {
	range: { minimum: number; maximum: number };
	/** What the user counts in, and how many of the setting's own units make one. */
	unit: { name: string; size: number };
	/** In the user's unit. */
	usual: number[];
}

export function numberField({ range, unit, usual }: Quantity): Field {
	const [least, most] = [Math.ceil(range.minimum / unit.size), range.maximum / unit.size];
	const allowed = `a whole number of ${unit.name}s from ${tokens(least)} to ${tokens(most)}`;
	const count = (value: Value): number => Number(value) / unit.size;
	return {
		type: "list",
		show: (value) => `${count(value).toLocaleString("en")} ${unit.name}${count(value) === 1 ? "" : "s"}`,
		choices: usual.map((amount) => ({ value: amount * unit.size })),
		other: {
			label: "another number",
			hint: `Give ${allowed}.`,
			write: (value) => String(count(value)),
			read(text) {
				const amount = readWholeNumber(text);
				if (amount === undefined || amount < least || amount > most) throw new Error(`give ${allowed}`);
				return amount * unit.size;
			},
		},
	};
}

function readWholeNumber(text: string): number | undefined {
	return new RegExp(`^(?:${WHOLE_NUMBER})$`).test(text) ? Number(text.replace(/\D/g, "")) : undefined;
}
