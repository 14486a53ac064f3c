const SECTIONS = ["goals?", "constraints", "progress", "key decisions", "next steps", "critical context"];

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
