import { prepareBranchEntries } from "@earendil-works/pi-coding-agent";
import { stepsFrom } from "../../storage/branch.ts";
import { type FileLists, readFileLists } from "../../storage/details.ts";
import { tokensAtMost } from "../../tokens.ts";
import type { Situation } from "../policy/situation.ts";

const MAX_FILES = 100;
const MAX_PATH_LENGTH = 512;

/** The files most recently read and changed. Pi forgets its lists after an extension's compaction, so we keep them. */
export function collectFileLists(situation: Situation, firstKeptEntryId: string, maxTokens: number): FileLists {
	const { branch, compacted, steps } = situation;
	const kept = new Set(stepsFrom(branch, firstKeptEntryId));
	const covered = new Set(steps.filter((step) => !kept.has(step)).map((step) => step.id));
	const entries = branch.entries.filter((entry) => covered.has(entry.id) || entry.type === "context_edit");
	// Pi walks from the newest entry to the oldest, so every list here is newest first.
	const { fileOps } = prepareBranchEntries(entries);
	const previous = readFileLists(compacted?.entry.details);
	const modified = new Set([...fileOps.edited, ...fileOps.written, ...previous.modifiedFiles]);
	const read = new Set([...fileOps.read, ...previous.readFiles].filter((path) => !modified.has(path)));
	let room = maxTokens;
	const fits = (path: string): boolean => {
		room -= tokensAtMost(`${path}\n`);
		return room >= 0;
	};
	const bounded = (paths: Set<string>): string[] =>
		[...paths]
			.filter((path) => path.length <= MAX_PATH_LENGTH && !/[\r\n]/.test(path))
			.slice(0, MAX_FILES)
			.filter(fits);
	const modifiedFiles = bounded(modified);
	return { readFiles: bounded(read), modifiedFiles };
}

/** Uses Pi's tags, so that Pi's own compaction preserves the lists too. */
export function writeFileLists({ readFiles, modifiedFiles }: FileLists): string {
	const section = (tag: string, paths: string[]): string =>
		paths.length > 0 ? `\n\n<${tag}>\n${paths.toSorted().join("\n")}\n</${tag}>` : "";
	return section("read-files", readFiles) + section("modified-files", modifiedFiles);
}

export function withoutFileLists(summary: string): string {
	return summary.replace(/\n{0,2}<(read|modified)-files>\n[^<]*<\/\1-files>/g, "");
}
