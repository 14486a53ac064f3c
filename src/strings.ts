/** Enough of an image to tell it from another, and a whole number of base64 characters. */
const BYTES_SHOWN = 192;

/** Every string in a payload or a JSON value, in order. Raw bytes count as the start of their base64. */
export function stringsOf(value: unknown, strings: string[] = []): string[] {
	if (typeof value === "string") strings.push(value);
	else if (Array.isArray(value)) for (const item of value) stringsOf(item, strings);
	else if (value instanceof Uint8Array) strings.push(Buffer.from(value.subarray(0, BYTES_SHOWN)).toString("base64"));
	else if (isObject(value)) for (const key in value) stringsOf(value[key], strings);
	return strings;
}

export function isObject(value: unknown): value is Record<string, unknown> {
	return typeof value === "object" && value !== null;
}
