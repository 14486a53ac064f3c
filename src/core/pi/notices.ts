/** How core reaches the user. */
export interface Notices {
	/** Shown every time. */
	alert(text: string): void;
	/** Shown once per distinct text. */
	warnOnce(text: string): void;
	inform(...lines: string[]): void;
	/** As `inform`, for what was costly to find out: later information goes below it, and not over it. */
	pin(...lines: string[]): void;
	/** A compaction begins. The terminal clears the chat when one ends, and with it the warnings shown from here on. */
	keepWarnings(): void;
	/** Once Pi is done announcing the compaction, shows those warnings again and, if `isReported`, a line about it. */
	afterCompaction(announced: Promise<unknown>, isReported: boolean): Promise<void>;
	/** Shows in the status line how far the context is from its next compaction, or stops showing it. */
	showSize(size: { tokens: number; limit: number } | undefined): void;
	/** The status line shows the first of these parts that has a text. */
	setStatus(part: "activity" | "slot" | "history", text: string | undefined): void;
}
