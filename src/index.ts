import { createExtension } from "./extension.ts";
import { VENDOR_DOMAINS } from "./protocols/vendors.ts";

export default createExtension(VENDOR_DOMAINS);
