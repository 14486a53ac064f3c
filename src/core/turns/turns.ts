import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, ProviderHeaders } from "@earendil-works/pi-ai";
import type { Adapter, Payload } from "../../contract.ts";
import { isSameModel, type PiModel } from "../../identity/route.ts";

/** A request that the model really got, tied to its place on the branch. */
export interface Request {
	model: PiModel;
	/** As it reached us, with Pi's summary still in it. */
	payload: Payload;
	leafId: string | null;
	compactionId: string | undefined;
	/** The adapter that put that compaction's checkpoint in it. */
	replayedBy: Adapter | undefined;
	/** We dropped the kept tail from it, because an imported checkpoint covers that. */
	lacksKeptTail: boolean;
	blockedImages: boolean;
	sentAt: number;
}

export interface Turn extends Request {
	reply: AssistantMessage;
	/** The context size after the reply. */
	tokens: number;
	characters: number;
}

const TURNS_PER_TAIL = 4;
/** Pi copies the conversation for every request, so each remembered payload is a copy of its own. */
const MAX_REMEMBERED_CHARACTERS = 12_000_000;

export class Turns {
	/** Spaced out over Pi's kept tail, oldest first, all on one model and since one compaction. */
	recent: Turn[] = [];
	/** The request of the last turn, whether or not it succeeded. */
	latest: Request | undefined;
	/** When the provider last saw this conversation, cache warm-ups included. */
	lastRequestAt = 0;
	/** Of the turn that is being sent. */
	lacksKeptTail = false;
	#model: PiModel | undefined;
	#isOpen = false;
	#request: Request | undefined;
	readonly #headers = new Map<string, ProviderHeaders>();

	begin(model: PiModel | undefined): void {
		this.#model = model;
		this.#isOpen = true;
		this.lacksKeptTail = false;
		this.#request = undefined;
	}

	/** The hooks do not name the model. It is known only if the selection has not changed since the turn began. */
	provenModel(selected: PiModel | undefined): PiModel | undefined {
		return selected && this.#model && isSameModel(selected, this.#model) ? selected : undefined;
	}

	/** Handlers edit this object in place, so it also comes to hold the edits of extensions that load later. */
	noteHeaders(headers: ProviderHeaders): void {
		if (this.#model) this.#headers.set(this.#model.provider, headers);
	}

	headersFor(model: PiModel): ProviderHeaders | undefined {
		return this.#headers.get(model.provider);
	}

	/** A turn's request is the last one before its reply starts. Any other is a cache warm-up. */
	noteRequest(request: Request): void {
		this.lastRequestAt = request.sentAt;
		if (this.#isOpen) this.#request = request;
	}

	noteMessageStart(message: AgentMessage): void {
		if (message.role === "assistant") this.#isOpen = false;
	}

	takeRequest(): Request | undefined {
		const request = this.#request;
		this.#request = undefined;
		this.latest = request ?? this.latest;
		return request;
	}

	remember(turn: Turn, tailTokens: number): void {
		const turns = this.recent.filter(
			({ model, compactionId, tokens }) =>
				isSameModel(model, turn.model) && compactionId === turn.compactionId && tokens < turn.tokens,
		);
		const [beforeLast, last] = turns.slice(-2);
		if (beforeLast && last && last.tokens - beforeLast.tokens < tailTokens / TURNS_PER_TAIL) turns.pop();
		turns.push(turn);

		const isOldestNeedless = (): boolean =>
			turn.tokens - (turns[1]?.tokens ?? turn.tokens) >= tailTokens ||
			turns.reduce((sum, { characters }) => sum + characters, 0) > MAX_REMEMBERED_CHARACTERS;
		while (turns.length > 1 && isOldestNeedless()) turns.shift();
		this.recent = turns;
	}
}
