// The Weight tab: what other values of SpriteMesh.AreaSavingsWeight would give. Its data is a `WeightCurve` of curve.py.

import { data } from "gpubake/preview/blocks.js";
import { byId, svg, tableRow } from "gpubake/shared/dom.js";
import { formatCompact, formatPercent, formatWhole } from "gpubake/shared/format.js";

const PLOT_MARGINS = { left: 66, right: 36, top: 30, bottom: 60 }; // round the grid, in CSS pixels
const MIN_TICK_DISTANCE = 48;
const MIN_LABEL_DISTANCE = 22; // a point that is nearer than this to the one before it gets no label
const TRIANGLES_PER_QUAD = 2;
const QUADS = "quads"; // in the place of a weight, for the point without meshes

/**
 * Lays out an axis for some values, between two coordinates of the plot. Returns its `ticks`, which are round numbers
 * that span the values, and `place`, a function from a value to its coordinate.
 */
function makeAxis(values, startCoordinate, endCoordinate) {
  const lowest = Math.min(...values);
  const highest = Math.max(...values, lowest + 1);
  const span = highest - lowest;

  // The step is the least of 1, 2, 5 and 10 times a power of ten that does not give too many ticks.
  const maxSteps = Math.max(Math.abs(endCoordinate - startCoordinate) / MIN_TICK_DISTANCE - 1, 1);
  const powerOfTen = 10 ** Math.floor(Math.log10(span / maxSteps));
  const roundSteps = [1, 2, 5, 10].map((factor) => powerOfTen * factor);
  const step = roundSteps.find((candidate) => span / candidate <= maxSteps) ?? roundSteps.at(-1);
  const firstStep = Math.floor(lowest / step);
  const stepCount = Math.ceil(highest / step) - firstStep;

  return {
    ticks: Array.from({ length: stepCount + 1 }, (_, index) => (firstStep + index) * step),
    place: (value) => startCoordinate + ((value / step - firstStep) / stepCount) * (endCoordinate - startCoordinate),
  };
}

/** Whether a point is the one that the project is baked with. */
function isChosen(point) {
  return point.weight === (data.hasMeshes ? data.curve.weight : QUADS);
}

function classOfPoint(point) {
  return isChosen(point) ? "chosen" : "";
}

/** Draws the grid, the ticks' labels and the titles of both axes. `grid` has the coordinates of its four sides. */
function drawAxes(plot, grid, xAxis, yAxis) {
  for (const triangles of xAxis.ticks) {
    const x = xAxis.place(triangles);
    plot.append(svg("line", { x1: x, x2: x, y1: grid.top, y2: grid.bottom }));
    plot.append(svg("text", { x, y: grid.bottom + 20 }, formatCompact(triangles)));
  }
  for (const area of yAxis.ticks) {
    const y = yAxis.place(area);
    plot.append(svg("line", { x1: grid.left, x2: grid.right, y1: y, y2: y }));
    plot.append(svg("text", { x: grid.left - 22, y: y + 4 }, `${formatCompact(area)}%`));
  }

  const middleX = (grid.left + grid.right) / 2;
  const middleY = (grid.top + grid.bottom) / 2;
  plot.append(svg("text", { x: middleX, y: grid.bottom + 48 }, "Triangles, in all frames"));
  plot.append(svg("text", { transform: `translate(14 ${middleY}) rotate(-90)` }, "Area drawn, against quads"));
}

/** Draws a line through the points, and on it a dot for each, with its weight where there is room. */
function drawCurve(plot, points, xAxis, yAxis) {
  const dots = points.map((point) => ({ point, x: xAxis.place(point.triangles), y: yAxis.place(point.area) }));
  plot.append(svg("polyline", { points: dots.map(({ x, y }) => `${x},${y}`).join(" ") }));

  let previous = null;
  for (const dot of dots) {
    const { point, x, y } = dot;
    const hasRoom = previous === null || Math.hypot(x - previous.x, y - previous.y) > MIN_LABEL_DISTANCE;
    const label = hasRoom || isChosen(point) ? point.weight : "";
    const radius = isChosen(point) ? 7 : 4;
    plot.append(svg("circle", { cx: x, cy: y, r: radius, class: classOfPoint(point) }));
    plot.append(svg("text", { x: x + 16, y: y - 10, class: classOfPoint(point) }, label));
    previous = dot;
  }
}

/** Draws the plot for the size that it has now, so that its text is as large in a narrow window as in a wide one. */
function drawPlot(points) {
  const plot = byId("curve");
  const { width, height } = plot.getBoundingClientRect();
  if (width === 0) return;
  const { left, right, top, bottom } = PLOT_MARGINS;
  const grid = { left, top, right: width - right, bottom: height - bottom };
  const xAxis = makeAxis(points.map((point) => point.triangles), grid.left, grid.right);
  const yAxis = makeAxis(points.map((point) => point.area), grid.bottom, grid.top);

  plot.replaceChildren();
  drawAxes(plot, grid, xAxis, yAxis);
  drawCurve(plot, points, xAxis, yAxis);
}

function tabulatePoints(table, points) {
  table.append(tableRow("th", ["Weight", "Triangles", "Area drawn"]));
  for (const point of points) {
    const cells = [point.weight, formatWhole(point.triangles), formatPercent(point.area / 100)];
    table.append(tableRow("td", cells, { class: classOfPoint(point) }));
  }
}

function describeState() {
  const { weight } = data.curve;
  byId("weight-state").classList.toggle("meshes-off", !data.hasMeshes);
  byId("weight-state").textContent = data.hasMeshes
    ? `This project has meshes on, with a weight of ${weight}.`
    : "Meshes are off in this project, so every frame is baked as a quad. The curve shows what setting " +
      `SpriteMesh.Enabled = True would give; the weight would then be ${weight}.`;
}

export function buildWeightTab() {
  const { sample: sampleSize, frames: frameCount } = data.curve;
  const estimate = `Estimated from ${formatWhole(sampleSize)} of the ${formatWhole(frameCount)} frames.`;
  byId("method").textContent = sampleSize < frameCount ? estimate : "Measured on every frame.";
  describeState();

  const withoutMeshes = { weight: QUADS, triangles: TRIANGLES_PER_QUAD * frameCount, area: 100 };
  const points = [withoutMeshes, ...data.curve.points];
  tabulatePoints(byId("points"), points);
  new ResizeObserver(() => drawPlot(points)).observe(byId("weight"));
}
