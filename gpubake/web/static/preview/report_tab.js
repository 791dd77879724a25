// The Report tab: the bake's report as bar charts. Its data is a `ReportTab` of charts.py.

import { data, sprites } from "gpubake/preview/blocks.js";
import { linkTo } from "gpubake/shared/address.js";
import { byId, html, pathLabel } from "gpubake/shared/dom.js";
import { formatPercent, formatWhole } from "gpubake/shared/format.js";

/** Names the fields of a `ChartBar` or a `FrameBar`. Only the second has the last three. */
function readBar([label, value, spriteName, direction, frameIndex]) {
  return { label, value, spriteName, direction, frameIndex };
}

/** Makes a bar's label. If the bar stands for a frame of a sprite on this page, the label is a link to its close-up. */
function makeBarLabel({ label, spriteName, direction, frameIndex }) {
  const sprite = spriteName ? sprites.find(({ name }) => name === spriteName) : undefined;
  if (!sprite) return pathLabel("span", label);

  const link = pathLabel("a", label);
  link.href = linkTo("report", { sprite: sprite.name, direction, frame: frameIndex });
  return link;
}

function makeChart(chart) {
  const bars = chart.bars.map(readBar);
  const largestValue = Math.max(...bars.map((bar) => bar.value));
  const grid = html("div", { class: "bars" });
  for (const bar of bars) {
    const stripe = html("i");
    stripe.style.width = formatPercent(bar.value / largestValue);
    grid.append(makeBarLabel(bar), stripe, html("data", { value: bar.value }, formatWhole(bar.value)));
  }
  return html("div", { class: "chart" }, html("h3", {}, chart.title), grid);
}

export function buildReportTab() {
  for (const { title, charts } of data.bake.groups) {
    if (charts.length === 0) continue;
    byId("report").append(html("h2", {}, title), html("div", { class: "charts" }, ...charts.map(makeChart)));
  }
}
