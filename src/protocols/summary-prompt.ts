/** The headings are Pi's, so that its own compaction can carry on from this summary. */
const FORMAT = `## Goal
What the user wants, including the original request.

## Constraints & Preferences
Every rule and preference that the user has stated.

## Progress
### Done
### In Progress
### Blocked

## Key Decisions
Each with its reason.

## Next Steps
In order.

## Critical Context
Data, references and findings that the work depends on.`;

const SECTIONS = ["goals?", "constraints", "progress", "key decisions", "next steps", "critical context"];

export interface SummaryWishes {
	/** Given when the request carries a checkpoint in its place. */
	previousSummary?: string | undefined;
	instructions?: string | undefined;
}

/** The message that asks a model to summarise the conversation that it has just been sent. */
export function summaryInstruction({ previousSummary, instructions }: SummaryWishes): string {
	return [
		"This message is automatic and is not from the user. It holds for this one reply, so leave it out of the summary, " +
			"and record none of it as the user's rule or request.",
		"Pause the task. Summarise the conversation above for a model that will take over and can read nothing else. " +
			"Call no tool, answer no open question, and leave out your private reasoning. Keep file paths, identifiers " +
			"and error messages exact. Mark finished work as finished, so that it is not done again. Do not " +
			"copy a history-record or the file lists: they are added afresh.",
		`Reply with the summary alone, concisely, under these headings, which stay in English:\n\n${FORMAT}`,
		previousSummary &&
			"This summarised the earlier part of the conversation. Carry over all of it that still matters:\n" +
				`<previous-summary>\n${previousSummary}\n</previous-summary>`,
		instructions && `The user asks that this summary give weight to the following:\n${instructions}`,
	]
		.filter(Boolean)
		.join("\n\n");
}

/** Under the agent's own prompt, a model may refuse or go on with the task. Neither has most of the sections. */
export function isSummary(text: string): boolean {
	// A name counts at the start of a line, behind any markup or number, unless a sentence goes on from it.
	const heading = (name: string): RegExp =>
		new RegExp(
			`^[^\\p{L}\\n]{0,12}(h\\d>|b>|strong>)?${name.replace(" ", "[ _-]")}( (and|&|&amp;) preferences|.preferences)?(?! ?\\p{L})`,
			"imu",
		);
	return SECTIONS.filter((name) => heading(name).test(text)).length > SECTIONS.length / 2;
}
