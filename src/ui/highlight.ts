import type { Theme } from "@earendil-works/pi-coding-agent";
import { printable } from "../printable.ts";
import { matchesIn } from "../recall/match.ts";
import type { Term } from "../recall/query.ts";

/** Conversation text that is safe for the terminal, with each match marked. */
export function highlight(raw: string, terms: Term[], theme: Theme): string {
	const text = printable(raw).replaceAll("\t", "    ");
	let marked = "";
	let done = 0;
	for (const { start, end } of matchesIn(text, terms)) {
		if (end <= done) continue;
		marked += text.slice(done, start) + theme.inverse(text.slice(Math.max(done, start), end));
		done = end;
	}
	return marked + text.slice(done);
}
