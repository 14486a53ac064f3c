/** How the core shows things to the user. */
export interface Notices {
	/** Shown every time. */
	alert(text: string): void;
	/** Shown once per distinct text. */
	warnOnce(text: string): void;
	inform(...lines: string[]): void;
	/** Like `inform`, for a report that cost money: later notices go below it, and do not overwrite it. */
	pin(...lines: string[]): void;
	/** Starts collecting warnings. The terminal clears the chat when a compaction ends, so they must be shown again. */
	keepWarnings(): void;
	/** Once Pi is done announcing the compaction, shows those warnings again and, if `isReported`, a line about it. */
	afterCompaction(announced: Promise<unknown>, isReported: boolean): Promise<void>;
	/** Shows in the status line how far the context is from its next compaction, or stops showing it. */
	showSize(size: { tokens: number; limit: number } | undefined): void;
	/** The status line shows the first of these parts that has a text. */
	setStatus(part: "activity" | "slot" | "history", text: string | undefined): void;
}
