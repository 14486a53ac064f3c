/** Terms within this many characters of each other are taken to speak of one thing. */
const NEARBY = 160;
/** What a term is worth when it is far from the others, and when it is inside a longer word. */
const FAR = 0.4;
const INSIDE_WORD = 0.6;

/** Matches where a word, a hump of an identifier or a number goes on. */
const CONTINUES = /(?<=[A-Za-z])[a-z]|(?<=[A-Z])[A-Z](?![a-z])|(?<=\d)\d/y;

export interface Cluster {
	/** Where the weightiest group of nearby terms starts. */
	at: number;
	/** For each term, from 0 to 1. */
	worths: number[];
}

interface Track {
	weight: number;
	/** Its best match anywhere. */
	best: number;
	/** Its latest match, while the text is walked through. */
	at: number;
	worth: number;
}

export function bestCluster(text: string, terms: { pattern: RegExp; weight: number }[]): Cluster {
	const matches: { track: Track; at: number; worth: number }[] = [];
	const tracks = terms.map(({ pattern, weight }) => {
		const track: Track = { weight, best: 0, at: -Infinity, worth: 0 };
		pattern.lastIndex = 0;
		for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
			const worth = isWord(text, match.index, match[0]) ? 1 : INSIDE_WORD;
			track.best = Math.max(track.best, worth);
			matches.push({ track, at: match.index, worth });
		}
		return track;
	});

	let cluster: Cluster = { at: 0, worths: [] };
	let heaviest = 0;
	for (const { track, at, worth } of matches.sort((first, second) => first.at - second.at)) {
		const from = at - NEARBY;
		if (worth < track.worth && track.at >= from) continue;
		track.at = at;
		track.worth = worth;
		let weight = 0;
		for (const other of tracks) if (other.at >= from) weight += other.weight * other.worth;
		if (weight <= heaviest) continue;
		heaviest = weight;
		cluster = {
			at: Math.min(...tracks.map((other) => (other.at >= from ? other.at : at))),
			worths: tracks.map((other) => Math.max(other.at >= from ? other.worth : 0, FAR * other.best)),
		};
	}
	return cluster;
}

/** A match may have any ending, but a number or a very short word has to stand alone. */
function isWord(text: string, at: number, found: string): boolean {
	const mayGoOn = found.length > 3 && !/\d$/.test(found);
	return !continues(text, at) && (mayGoOn || !continues(text, at + found.length));
}

function continues(text: string, at: number): boolean {
	CONTINUES.lastIndex = at;
	return CONTINUES.test(text);
}
