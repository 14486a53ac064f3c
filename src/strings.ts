/** Every string in a JSON value, in order. */
export function stringsOf(value: unknown, strings: string[] = []): string[] {
	if (typeof value === "string") strings.push(value);
	else if (Array.isArray(value)) for (const item of value) stringsOf(item, strings);
	else if (typeof value === "object" && value) {
		for (const key in value) stringsOf((value as Record<string, unknown>)[key], strings);
	}
	return strings;
}
