import type { ExtensionCommandContext, SettingsManager } from "@earendil-works/pi-coding-agent";
import type { Registry } from "../core/registry/registry.ts";
import { describe } from "../failure.ts";
import { routeOf } from "../identity/route.ts";
import { userSettingsPath } from "../settings/config-files.ts";
import type { SettingsStore } from "../settings/store.ts";
import { readForEditing } from "../settings/write.ts";
import { SettingsDialog } from "./settings-dialog.ts";
import { SettingsEditor } from "./settings-editor.ts";
import type { Setup } from "./settings-rows.ts";
import { Screens } from "./settings-screens.ts";

/** Lets the user change their own settings file. Returns the lines to show afterwards. */
export async function settingsMenu(
	ctx: ExtensionCommandContext,
	store: Pick<SettingsStore, "layers" | "reload">,
	registry: Registry,
	piSettings: SettingsManager,
): Promise<string[]> {
	const path = userSettingsPath();
	if (ctx.mode !== "tui") return [`The menu needs Pi's terminal UI. Your settings file is ${path}`];
	try {
		readForEditing(path);
	} catch (error) {
		return [`Fix ${path} first: ${describe(error)}.`];
	}
	// The file may have been edited since Pi started.
	await store.reload();

	const { model, modelRegistry } = ctx;
	const editor = new SettingsEditor(path, store.layers, model);
	const setup: Setup = {
		inUse: model && { model, route: routeOf(modelRegistry, model) },
		// For a virtual model, this is the window of the one that it last routed to.
		contextWindow: ctx.getContextUsage()?.contextWindow ?? 0,
		piCompaction: piSettings.getCompactionSettings(model),
		models: modelRegistry.getAvailable(),
		registry,
	};
	const changes = await ctx.ui.custom<string[] | undefined>((tui, theme, keybindings, close) => {
		const screens = new Screens({ tui, theme, keybindings, externalEditor: piSettings.getExternalEditorCommand() });
		new SettingsDialog(screens, editor, setup, close).showOverview();
		return screens;
	});
	await store.reload();
	return changes?.length ? [`Saved in ${path}`, ...changes] : [];
}
