import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";

export const SETTINGS_FILE_NAME = "pi-provider-compaction.json";

export function userSettingsPath(): string {
	return join(getAgentDir(), SETTINGS_FILE_NAME);
}
