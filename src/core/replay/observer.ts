import { type AssistantMessage, contentText, type ProviderHeaders, type UserMessage } from "@earendil-works/pi-ai";
import type { InputEvent } from "@earendil-works/pi-coding-agent";
import { getsImages, isSameModel, type PiModel } from "../../identity/route.ts";
import { asAnswered } from "../../protocols/side-request.ts";
import { makesCompactions } from "../../settings/settings.ts";
import { type Branch, isFinishedReply, type Step, stepsOf } from "../../storage/branch.ts";
import { fingerprintOf } from "../../storage/history.ts";
import { estimateSteps } from "../../tokens.ts";
import type { Host } from "../pi/host.ts";
import type { Observed, Outgoing, SentRequest, Turn } from "../policy/snapshot.ts";
import { type Comparison, compare } from "./alterations.ts";
import { answeringModel } from "./answering-model.ts";
import { Hiding } from "./hiding.ts";
import { PendingInputs } from "./pending-inputs.ts";

const TURNS_PER_TAIL = 4;
/** Bounds memory: Pi copies the conversation for every request, so remembered payloads share nothing. */
const MAX_REMEMBERED_CHARACTERS = 12_000_000;

/** `position` is the size of the conversation in the turn's request, by Pi's estimate. */
type Remembered = Turn & { position: number };

/** The turn whose request is being built or answered. */
interface OpenTurn {
	model: PiModel | undefined;
	sent?: SentRequest;
	/** Any request after the reply has begun is a cache warm-up. */
	hasReplyBegun?: boolean;
	lastEvent?: unknown;
}

/** Watches turns go out in their final form: what they held, their headers, and what other extensions kept from them. */
export class Observer {
	/** The system prompt of the latest turn. An extension can replace it for a run without that being saved. */
	systemPrompt: string | undefined;
	readonly #host: Host;
	readonly #headers = new Map<string, ProviderHeaders>();
	readonly #hiding: Hiding;
	readonly #inputs = new PendingInputs();
	#open: OpenTurn | undefined;
	#turns: Remembered[] = [];
	#latest: Comparison | undefined;
	#lastRequestAt = 0;

	constructor(host: Host) {
		this.#host = host;
		this.#hiding = new Hiding(host.journal, host.ctx.sessionManager.getEntries());
	}

	get observed(): Observed {
		return {
			turns: this.#turns,
			lastRequestAt: this.#lastRequestAt,
			hiddenIds: this.#hiding.hiddenIds,
			hasSeenTurn: this.#latest !== undefined,
			holdsHiddenText: (payload) => this.#latest?.isUndoneBy(payload) ?? false,
		};
	}

	/**
	 * The current turn's model, which the hooks do not name. `undefined` if the selection has changed since the turn
	 * began.
	 */
	get model(): PiModel | undefined {
		const selected = this.#host.ctx.model;
		const began = this.#open?.model ?? selected;
		return selected && began && isSameModel(selected, began) ? selected : undefined;
	}

	/** The entries that stay out of the record. Unlike the session file, this knows of marks that are not yet saved. */
	withheldFrom(provider: string): Set<string> {
		return this.#hiding.withheldFrom(provider);
	}

	headersFor(model: PiModel): ProviderHeaders | undefined {
		return this.#headers.get(model.provider);
	}

	noteInput(event: InputEvent): void {
		this.#inputs.add(event);
	}

	notePrompt(prompt: UserMessage): void {
		if (!this.#inputs.takeIsInjected(contentText(prompt.content))) return;
		this.#host.journal.append("injected", { fingerprint: fingerprintOf(prompt) });
	}

	beginTurn(): void {
		this.#open = { model: this.#host.ctx.model };
	}

	/** Handlers edit this object in place, so it also comes to hold the edits of extensions that load later. */
	noteHeaders(headers: ProviderHeaders): void {
		if (this.#open?.model) this.#headers.set(this.#open.model.provider, headers);
	}

	noteRequest(model: PiModel, branch: Branch, outgoing: Outgoing): void {
		this.#lastRequestAt = Date.now();
		if (!this.#open || this.#open.hasReplyBegun) return;
		const blockedImages = this.#host.piSettings.getBlockImages();
		this.#open.sent = { ...outgoing, model, branch, blockedImages, sentAt: this.#lastRequestAt };
		this.systemPrompt = this.#host.ctx.getSystemPrompt();
	}

	noteReplyBegun(): void {
		if (this.#open) this.#open.hasReplyBegun = true;
	}

	noteStreamEvent(event: unknown): void {
		if (this.#open) this.#open.lastEvent = event;
	}

	/** Closes the turn, and returns its request if that was seen. */
	noteReply(reply: AssistantMessage): SentRequest | undefined {
		const { sent, lastEvent } = this.#open ?? {};
		this.#open = undefined;
		if (!sent) return undefined;
		const steps = stepsOf(sent.branch);
		const answering = this.#host.ctx.modelRegistry.find(reply.provider, reply.model) ?? sent.model;
		this.#latest = compare(steps, sent, getsImages(answering, sent.blockedImages));
		this.#hiding.markHidden(this.#latest.altered, reply.provider, sent.branch);
		this.#hiding.markShown(this.#latest.unaltered, reply.provider);
		if (makesCompactions(this.#host.settings)) this.#hiding.noteWatching();
		if (isFinishedReply(reply)) {
			const turn = { ...sent, payload: asAnswered(sent.payload, lastEvent), reply, position: estimateSteps(steps) };
			this.#remember(turn, this.#latest.characters);
		}
		return sent;
	}

	/**
	 * A request rebuilt before any turn is the first sign of a new redactor. It is partial, so it can add marks but not
	 * lift them.
	 */
	noteRebuilt(steps: readonly Step[], request: Outgoing, sendsImages: boolean): void {
		if (this.#latest) return;
		const { ctx, branch } = this.#host;
		this.#hiding.markHidden(compare(steps, request, sendsImages).altered, answeringModel(ctx)?.provider ?? "", branch);
	}

	/** What was seen of one branch says nothing about another. */
	leaveBranch(): void {
		this.#latest = undefined;
		this.#turns = [];
	}

	/** Keeps the latest turn, and a few that reach back as far as Pi's tail does. */
	#remember(turn: Remembered, characters: number): void {
		const tail = this.#host.piSettings.getCompactionSettings(turn.model).keepRecentTokens;
		const leadsToIt = ({ model, branch, position }: Remembered): boolean =>
			isSameModel(model, turn.model) && branch.compaction === turn.branch.compaction && position < turn.position;
		const turns = this.#turns.filter(leadsToIt);
		const affordable = Math.floor(MAX_REMEMBERED_CHARACTERS / characters);
		const spacing = tail / Math.max(1, Math.min(TURNS_PER_TAIL, affordable - 2));
		const [beforeLast, last] = turns.slice(-2);
		if (beforeLast && last && last.position - beforeLast.position < spacing) turns.pop();
		turns.push(turn);

		const isOldestNeedless = (): boolean =>
			turns.length > affordable || turn.position - (turns[1]?.position ?? 0) >= tail;
		while (turns.length > 1 && isOldestNeedless()) turns.shift();
		this.#turns = turns;
	}
}
