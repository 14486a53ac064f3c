import { createExtension } from "../../src/extension.ts";
import { VENDOR_DOMAINS } from "../../src/protocols/vendors.ts";

/** The extension as it runs against the vendors' own services. As installed, it takes the emulator for a gateway. */
export default createExtension(
	Object.fromEntries(Object.keys(VENDOR_DOMAINS).map((provider) => [provider, ["127.0.0.1"]])),
);
