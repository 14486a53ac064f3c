import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { isSummary } from "../../src/protocols/summary-check.ts";

const outline = (names, heading = (name) => `## ${name}`) =>
	names
		.split("|")
		.map((name, index) => `${heading(name, index)}\n- src/a.ts: 12`)
		.join("\n\n");

const GERMAN =
	"Ziel|Einschränkungen & Präferenzen|Fortschritt|Wichtige Entscheidungen|Nächste Schritte|Wichtiger Kontext";

describe("a summary counts", () => {
	for (const [name, text] of Object.entries({
		"in German": outline(GERMAN),
		"in French": outline("Objectif|Contraintes et préférences|Avancement|Décisions clés|Prochaines étapes|Contexte"),
		"in Russian": outline("Цель|Ограничения и предпочтения|Прогресс|Ключевые решения|Следующие шаги|Важный контекст"),
		"in Chinese": outline("目标|约束与偏好|进展|关键决策|后续步骤|关键上下文"),
		"in Japanese": outline("目標|制約と設定|進捗|重要な決定事項|次のステップ|重要なコンテキスト"),
		"in Arabic": outline("الهدف|القيود والتفضيلات|التقدم|القرارات الرئيسية|الخطوات التالية|السياق"),
		"with one section left out": outline(GERMAN.replace("|Fortschritt", "")),
		"under a title, with subsections": `# Zusammenfassung\n\n${outline(GERMAN, (name) => `## ${name}\n### Stand`)}`,
		"in bold": outline(GERMAN, (name) => `**${name}:**`),
		"with numbers": outline(GERMAN, (name, index) => `### ${index + 1}. ${name}`),
		"with a file quoted in it": `${outline(GERMAN)}\n\`\`\`md\n${outline("Usage|Files|License")}\n\`\`\``,
	})) {
		test(name, () => assert.ok(isSummary(text)));
	}
});

describe("carrying on with the task does not count", () => {
	for (const [name, text] of Object.entries({
		"in German prose": "Ich mache mit dem Build weiter.\n\n## Plan\nZuerst die Tests.",
		"as numbered steps": outline("Schritt 1|Schritt 2: Bauen|Schritt 3|Schritt 4|Schritt 5|Schritt 6"),
		"as an English report": outline("Plan|Changes made|Tests|Results|Risks|Notes"),
		"as a script with comments": `\`\`\`sh\n${outline(GERMAN, (name) => `# ${name}`)}\n\`\`\``,
		"as a document behind an answer": `${"Das habe ich erledigt. ".repeat(12)}\n\n${outline(GERMAN)}`,
		"as a long document": outline(`${GERMAN}|Installation|Betrieb|Lizenz`),
	})) {
		test(name, () => assert.ok(!isSummary(text)));
	}
});
