import assert from "node:assert/strict";
import { test } from "node:test";
import { getModels } from "@earendil-works/pi-ai/compat";
import { isVendorUrl, VENDOR_DOMAINS } from "../../src/protocols/vendors.ts";

const DOMAINS = { acme: ["api.acme.example"] };

for (const [provider, url, expected] of [
	["acme", "https://api.acme.example/v1", true],
	["acme", "https://EU.api.acme.example:443/v1", true],
	["acme", "https://myapi.acme.example/v1", false],
	["acme", "https://api.acme.example.proxy.example/v1", false],
	["acme", "https://api.acme.example@proxy.example/api.acme.example", false],
	["other", "https://api.acme.example/v1", false],
	["constructor", "https://api.acme.example/v1", false],
]) {
	test(`${provider} at ${url} is ${expected ? "the vendor" : "a gateway"}`, () =>
		assert.equal(isVendorUrl(DOMAINS, provider, url), expected));
}

test("every model that Pi's catalogue lists for a vendor is at one of that vendor's domains", () => {
	const models = Object.keys(VENDOR_DOMAINS).flatMap((provider) =>
		getModels(provider).filter(({ baseUrl }) => baseUrl),
	);
	assert.ok(models.length > 20);
	assert.deepEqual(
		models.filter(({ provider, baseUrl }) => !isVendorUrl(VENDOR_DOMAINS, provider, baseUrl)).map(({ id }) => id),
		[],
	);
});
