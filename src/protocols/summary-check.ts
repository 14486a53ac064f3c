const SECTIONS = ["goals?", "constraints", "progress", "key decisions", "next steps", "critical context"];

const CODE_BLOCK = /^ *```.*?^ *```/gms;
/** A Markdown heading or a line in bold: its markup, and its words without any number before them. */
const HEADING = /^(#{1,4}(?= )|\*\*(?=[^*\n]+\*\*:? *$))[^\p{L}\n]*(\p{L}.*?)[\s*:]*$/gmu;
/** Headings with one of these words belong to an English report on the task, not to a translated summary. */
const ENGLISH =
	/\b(the|and|what|how|summary|overview|changes|results?|files|testing|findings|issues|usage|approach|fix(es)?)\b/i;
/** Room for "Here is the summary:" and a title before the first heading. */
const MAX_PREAMBLE_LENGTH = 200;

/**
 * Under the agent's system prompt, a model may refuse or go on with the task. Such answers lack most of the sections.
 */
export function isSummary(text: string): boolean {
	return hasNamedSections(text) || hasTranslatedSections(text);
}

function hasNamedSections(text: string): boolean {
	// A name counts at the start of a line, after any markup or number, unless it only begins a sentence.
	const heading = (name: string): RegExp =>
		new RegExp(
			`^[^\\p{L}\\n]{0,12}(h\\d>|b>|strong>)?${name.replace(" ", "[ _-]")}( (and|&|&amp;) preferences|.preferences)?(?! ?\\p{L})`,
			"imu",
		);
	return SECTIONS.filter((name) => heading(name).test(text)).length > SECTIONS.length / 2;
}

/** A model that writes in another language may translate the headings, so they are recognised by their outline. */
function hasTranslatedSections(text: string): boolean {
	const levels = Map.groupBy(text.replace(CODE_BLOCK, "").matchAll(HEADING), ([, markup]) => markup);
	return levels.values().some((headings) => {
		const names = headings.map(([, , name = ""]) => name);
		const [goal = "", constraints = ""] = names;
		// The steps of a plan all begin with the same word, whereas a summary's headings do not.
		const openings = new Set(names.map((name) => /\p{L}+/u.exec(name)?.[0]));
		return (
			Math.abs(names.length - SECTIONS.length) <= 1 &&
			(headings[0]?.index ?? 0) <= MAX_PREAMBLE_LENGTH &&
			goal.length < constraints.length &&
			openings.size > SECTIONS.length / 2 &&
			!names.some((name) => ENGLISH.test(name))
		);
	});
}
