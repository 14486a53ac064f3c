import { createCipheriv, createDecipheriv, createHash, randomBytes } from "node:crypto";

/** Encrypts what a provider hands out, so that only its issuer can read it back. */
export class Vault {
	#secret = randomBytes(32);

	/** Everything sealed so far becomes unreadable. */
	rotate(): void {
		this.#secret = randomBytes(32);
	}

	seal(issuer: string, value: object, minLength = 0): string {
		const iv = randomBytes(12);
		const cipher = createCipheriv("aes-256-gcm", this.#key(issuer), iv);
		const text = Buffer.concat([cipher.update(JSON.stringify(value).padEnd(minLength * 0.75)), cipher.final()]);
		return Buffer.concat([iv, cipher.getAuthTag(), text]).toString("base64");
	}

	open<Value>(issuer: string, sealed: string): Value | undefined {
		try {
			const bytes = Buffer.from(sealed, "base64");
			const decipher = createDecipheriv("aes-256-gcm", this.#key(issuer), bytes.subarray(0, 12));
			decipher.setAuthTag(bytes.subarray(12, 28));
			return JSON.parse(Buffer.concat([decipher.update(bytes.subarray(28)), decipher.final()]).toString());
		} catch {
			return undefined;
		}
	}

	#key(issuer: string): Buffer {
		return createHash("sha256").update(this.#secret).update(issuer).digest();
	}
}
