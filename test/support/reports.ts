/** The value of a row of `status`, `ledger` or `check`, with the lines that continue it. */
export function rowOf(report, label) {
	return new RegExp(`^ +${label} {2,}(.*(\\n {16}.*)*)`, "m").exec(report)?.[1].replace(/\n +/g, "\n");
}

/** Reads `1,200`, `$0.50` and `36.4k` alike. */
export function numberOf(text) {
	return Number.parseFloat(text.replace(/[$,]/g, "")) * ({ k: 1e3, M: 1e6 }[text.at(-1)] ?? 1);
}

export const numbersIn = (report, label) => (rowOf(report, label).match(/\d[\d,]*(\.\d+)?[kM]?/g) ?? []).map(numberOf);

export const dollarsIn = (report, label) => (rowOf(report, label)?.match(/\$[\d.]+/g) ?? []).map(numberOf);

/** The cells of each row in the table of compactions. */
export const ledgerOf = (report) =>
	(report.match(/^ {2,3}\d+ {2}.*/gm) ?? []).map((line) => line.trim().split(/ {2,}/));
