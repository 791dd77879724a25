// Lists the last bake of some sets, file by file, with its warnings. Each set is a `SetSummary` of project.py.

import { button, byId, html, tableRow } from "gpubake/shared/dom.js";
import { asSentence, formatShort, formatWhole } from "gpubake/shared/format.js";

function describeScale({ scale, depth }) {
  if (scale) return `±${formatShort(scale)}`;
  return depth ? `0 to ${formatShort(depth)}` : "";
}

function warningList(warnings) {
  return html("ul", { class: "warnings" }, ...warnings.map((warning) => html("li", {}, asSentence(warning))));
}

function fileTable(set, onFileChosen) {
  const rows = set.files.map((file) => {
    const showButton = button(file.usage, () => onFileChosen(set.name, file.usage));
    const size = `${formatWhole(Math.ceil(file.bytes / 1000))} kB`;
    return tableRow("td", [showButton, file.path, size, describeScale(file), html("small", {}, file.guid)]);
  });
  return html("table", {}, tableRow("th", ["Map", "File", "Size", "Range", "GUID"]), ...rows);
}

/** `writeWarnings` are all that this panel's own bake of the sets gave. `onFileChosen(set, usage)` is to show a map. */
export function showLastBake(sets, writeWarnings, onFileChosen) {
  const section = byId("last-bake");
  const content = JSON.stringify([sets, writeWarnings]);
  if (section.dataset.content === content) return; // making it anew would drop the focus
  section.dataset.content = content;

  const keptWarnings = new Set(sets.flatMap((set) => set.warnings));
  section.hidden = sets.length === 0;
  section.replaceChildren(
    html("h2", {}, "Last bake"),
    warningList(writeWarnings.filter((warning) => !keptWarnings.has(warning))),
    ...sets.flatMap((set) => [html("h3", {}, set.name), warningList(set.warnings), fileTable(set, onFileChosen)]),
  );
}
