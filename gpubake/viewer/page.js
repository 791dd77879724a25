"use strict";
// Shows gpubake's preview: it fills the skeleton in page.html with the data that page.py has put into the page.
//
// The JSON block "data" has the figures of all four tabs; `_PageData` in page.py describes it. Each sprite's meshes and
// pixels are in a block of their own, its *drawing*, which `_encode_drawing` in cards.py describes. Those blocks follow
// this script, so they may not have arrived yet when it runs.
//
// The names of files are untrusted. Each reaches the page as a text node or an attribute's value, never as markup.

const CARDS_PER_PAGE = 60;
const MAX_FAULTS_SHOWN = 20;

const data = JSON.parse(byId("data").textContent);

/** Every sprite's figures, as in `SpriteFigures` of cards.py. `index` is the number of the block with its drawing. */
const sprites = data.sprites.map((figures, index) => {
  const [name, frameCount, sourcePixels, drawnPixels, visiblePixels, triangleCount] = figures;
  const clearPixels = drawnPixels - visiblePixels; // drawn, though there is nothing to see
  return { index, name, frameCount, sourcePixels, drawnPixels, clearPixels, triangleCount };
});

// ---- Numbers as text

const formatWhole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format; // 12,345
const formatCompact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format; // 12.3K

function formatPercent(fraction) {
  return `${(100 * fraction).toFixed(1)}%`;
}

/** "1 frame", or "2 frames". */
function formatCount(count, noun) {
  const ending = count === 1 ? "" : "s";
  return `${formatWhole(count)} ${noun}${ending}`;
}

// ---- Elements

function byId(id) {
  return document.getElementById(id);
}

function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

/** Makes an HTML element. A child that is not an element becomes text. */
function html(tag, attributes = {}, ...children) {
  return fillElement(document.createElement(tag), attributes, children);
}

/** Makes an SVG element. A child that is not an element becomes text. */
function svg(tag, attributes, ...children) {
  const svgNamespace = byId("curve").namespaceURI;
  return fillElement(document.createElementNS(svgNamespace, tag), attributes, children);
}

/** Makes an element for a path. Its class cuts a long one at the start, and `bdi` keeps the characters in order. */
function pathLabel(tag, path) {
  return html(tag, { class: "path", title: path }, html("bdi", { dir: "ltr" }, path));
}

// ---- Drawing a sprite

const CANVAS_MARGIN = 8; // in pixels, on each side
const FALLBACK_DURATION_MS = 1000; // for an animation that states none
const COORDINATES_PER_TRIANGLE = 6;
const SOURCE_BOX_COLOR = "#9ba3b480";
const MESH_COLOR = "#4cffc0";

/** The smallest rectangle round the stored pixels and the sources of all these frames. */
function boundsOfFrames(frames) {
  const bounds = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
  for (const frame of frames) {
    for (const [x, y, width, height] of [frame.stored, frame.source]) {
      bounds.left = Math.min(bounds.left, x);
      bounds.top = Math.min(bounds.top, y);
      bounds.right = Math.max(bounds.right, x + width);
      bounds.bottom = Math.max(bounds.bottom, y + height);
    }
  }
  return bounds;
}

/** Outlines a frame's source and its triangles. `scale` is that of the context, in canvas pixels for a sprite's one. */
function drawWireframe(context, frame, scale) {
  context.lineWidth = 1 / scale;
  context.lineJoin = "round";
  context.strokeStyle = SOURCE_BOX_COLOR;
  context.strokeRect(...frame.source);

  const [storedX, storedY] = frame.stored;
  context.translate(storedX, storedY);
  for (let start = 0; start < frame.corners.length; start += COORDINATES_PER_TRIANGLE) {
    const [ax, ay, bx, by, cx, cy] = frame.corners.slice(start, start + COORDINATES_PER_TRIANGLE);
    context.moveTo(cx, cy);
    context.lineTo(ax, ay);
    context.lineTo(bx, by);
    context.lineTo(cx, cy);
  }
  context.strokeStyle = MESH_COLOR;
  context.stroke();
}

/** Plays one sprite on one canvas. Its drawing is parsed and its sheet decoded only at the first update. */
class SpritePlayer {
  constructor(sprite, canvas, { direction = 0, frameIndex = 0, isPaused = false } = {}) {
    this.sprite = sprite;
    this.canvas = canvas;
    this.direction = direction;
    this.frameIndex = frameIndex; // within the direction
    this.isPaused = isPaused;
    this.shownState = ""; // what the canvas has now, so that it is not drawn again

    // `load` sets these.
    this.drawing = null;
    this.sheet = null;
    this.bounds = null;
  }

  /** Starts to load the sprite, unless its block is still on its way. */
  load() {
    const block = byId(`sprite-${this.sprite.index}`);
    const hasArrived = Boolean(block?.nextSibling); // a block is whole once something follows it
    if (!hasArrived) return;

    this.drawing = JSON.parse(block.textContent);
    this.sheet = new Image();
    this.sheet.src = this.drawing.sheet;
    this.bounds = boundsOfFrames(this.drawing.frames);
  }

  /** Brings the canvas up to a time. Returns the frame if it had to be drawn, and otherwise null. */
  update(timeMs) {
    if (!this.drawing) this.load();
    if (!this.sheet?.complete) return null;

    const frame = this.advance(timeMs);
    const showsWireframe = byId("wires").checked;
    const state = [this.direction, this.frameIndex, showsWireframe].join();
    if (state === this.shownState) return null;

    this.shownState = state;
    this.canvas.dataset.shown = state; // for tests to wait on
    this.draw(frame, showsWireframe);
    return frame;
  }

  /** Moves on to the frame that is due at a time, unless the sprite stands still. Returns the current frame. */
  advance(timeMs) {
    // A link from the report may be older than the sprite, and name a direction or a frame that it no longer has.
    this.direction %= this.drawing.directions.length;
    const sequence = this.drawing.directions[this.direction];
    this.frameIndex %= sequence.length;

    if (byId("animate").checked && !this.isPaused) {
      const cycles = timeMs / (this.drawing.duration || FALLBACK_DURATION_MS);
      this.frameIndex = Math.floor(cycles * sequence.length) % sequence.length;
    }
    return this.drawing.frames[sequence[this.frameIndex]];
  }

  /** Draws one frame, with the scale and the place that centre the whole animation on the canvas. */
  draw(frame, showsWireframe) {
    const { width, height } = this.canvas;
    const { left, top, right, bottom } = this.bounds;
    const scaleToFitWidth = (width - 2 * CANVAS_MARGIN) / (right - left);
    const scaleToFitHeight = (height - 2 * CANVAS_MARGIN) / (bottom - top);
    const scaleToFit = Math.min(scaleToFitWidth, scaleToFitHeight);
    const scale = scaleToFit > 2 ? Math.floor(scaleToFit) : scaleToFit; // a whole scale keeps large pixels even
    const originX = (width - scale * (left + right)) / 2;
    const originY = (height - scale * (top + bottom)) / 2;

    const context = this.canvas.getContext("2d");
    context.reset();
    context.setTransform(scale, 0, 0, scale, originX, originY);
    const sheetScale = scale * this.drawing.step;
    context.imageSmoothingEnabled = sheetScale < 1; // enlarged pixels stay sharp
    context.drawImage(this.sheet, ...frame.sheet, ...frame.stored);
    if (showsWireframe) drawWireframe(context, frame, scale);
  }
}

// ---- The close-up: a dialog with one sprite, and sliders for its direction and frame

const closeUpDialog = document.querySelector("dialog");
let closeUpPlayer = null;

/** Opens the close-up. `start` may give a direction, a frameIndex and isPaused. */
function showCloseUp(sprite, start = {}) {
  closeUpPlayer = new SpritePlayer(sprite, closeUpDialog.querySelector("canvas"), start);
  closeUpDialog.querySelector("h2").textContent = sprite.name;
  closeUpDialog.showModal();
}

function setSlider(slider, value, choiceCount) {
  slider.max = choiceCount - 1;
  slider.value = value;
  slider.disabled = choiceCount < 2;
}

/** Makes the close-up's sliders and caption agree with the frame that has just been drawn. */
function describeCloseUp(frame) {
  const { direction, frameIndex, drawing } = closeUpPlayer;
  setSlider(byId("direction"), direction, drawing.directions.length);
  setSlider(byId("frame"), frameIndex, drawing.directions[0].length);

  const [, , width, height] = frame.source;
  const triangles = formatCount(frame.corners.length / COORDINATES_PER_TRIANGLE, "triangle");
  let caption = `Direction ${direction}, frame ${frameIndex}: ${width} x ${height}, ${triangles}`;
  if (drawing.step > 1) caption += `; shown at 1/${drawing.step} of its resolution`;
  byId("facts").textContent = caption;
}

function connectCloseUpSliders() {
  byId("direction").oninput = (event) => {
    closeUpPlayer.direction = Number(event.target.value);
  };
  byId("frame").oninput = (event) => {
    closeUpPlayer.frameIndex = Number(event.target.value);
    closeUpPlayer.isPaused = true;
  };
}

// ---- Animation. Only what can be seen is played: the close-up, or else the cards that are in the window.

const playersByCard = new WeakMap();
const playersOnScreen = new Set();

const cardObserver = new IntersectionObserver((changes) => {
  for (const { target: card, isIntersecting } of changes) {
    if (isIntersecting && card.isConnected) {
      playersOnScreen.add(playersByCard.get(card));
    } else {
      playersOnScreen.delete(playersByCard.get(card));
    }
  }
});

function animateSprites(timeMs) {
  requestAnimationFrame(animateSprites);
  if (closeUpDialog.open) {
    const newFrame = closeUpPlayer.update(timeMs);
    if (newFrame) describeCloseUp(newFrame);
  } else {
    for (const player of playersOnScreen) player.update(timeMs);
  }
}

// ---- The Sprites tab

/** The part of what is drawn that is clear, for a sprite or for a sum of sprites. */
function clearFraction({ clearPixels, drawnPixels }) {
  return clearPixels / (drawnPixels || 1);
}

/** The choices of "Sort by", each with a sprite's score. The highest score comes first, and ties go by name. */
const SORT_SCORES = {
  "Clear pixels drawn": (sprite) => sprite.clearPixels,
  "Share of clear pixels": clearFraction,
  "Triangles a frame": (sprite) => sprite.triangleCount / sprite.frameCount,
  "Area saved": (sprite) => sprite.sourcePixels - sprite.drawnPixels,
  Frames: (sprite) => sprite.frameCount,
  Name: () => 0,
};

let listedSprites = []; // those that pass the filter, in order
let pageStart = 0; // the index in `listedSprites` of the first card that is shown

function makeCard(sprite) {
  const canvas = html("canvas", { width: 240, height: 200 });
  const waste = `${formatCompact(sprite.clearPixels)} clear px drawn (${formatPercent(clearFraction(sprite))})`;
  const counts = `${formatCount(sprite.frameCount, "frame")}, ${formatCount(sprite.triangleCount, "triangle")}`;
  const card = html(
    "button",
    { class: "card", type: "button" },
    canvas,
    pathLabel("span", sprite.name),
    html("small", {}, waste),
    html("small", {}, counts),
  );
  card.onclick = () => showCloseUp(sprite);
  playersByCard.set(card, new SpritePlayer(sprite, canvas));
  return card;
}

/** Shows one page of cards, from an index in `listedSprites`. */
function showCardsFrom(start) {
  pageStart = start;
  const cards = listedSprites.slice(start, start + CARDS_PER_PAGE).map(makeCard);
  byId("cards").replaceChildren(...cards);

  cardObserver.disconnect();
  playersOnScreen.clear();
  for (const card of cards) cardObserver.observe(card);

  const end = start + cards.length;
  const range = `${formatWhole(start + 1)} to ${formatWhole(end)} of ${formatWhole(listedSprites.length)}`;
  byId("range").textContent = cards.length > 0 ? range : "None";
  byId("previous").disabled = start === 0;
  byId("next").disabled = end >= listedSprites.length;
}

/** Lists the sprites as the controls ask, and turns to the first page. */
function filterAndSortSprites() {
  const filterText = byId("filter").value.toLowerCase();
  const score = SORT_SCORES[byId("order").value];
  const compareNames = (a, b) => (a.name < b.name ? -1 : 1);

  listedSprites = sprites.filter((sprite) => sprite.name.toLowerCase().includes(filterText));
  listedSprites.sort((a, b) => score(b) - score(a) || compareNames(a, b));
  showCardsFrom(0);
}

function showSpriteTotals() {
  const sumOf = (field) => sprites.reduce((sum, sprite) => sum + sprite[field], 0);
  const drawnPixels = sumOf("drawnPixels");
  const clearPixels = sumOf("clearPixels");
  const totals = {
    Sprites: formatWhole(sprites.length),
    Frames: formatWhole(sumOf("frameCount")),
    Triangles: formatWhole(sumOf("triangleCount")),
    "Area saved against quads": formatPercent(1 - drawnPixels / sumOf("sourcePixels")),
    "Clear share of what is drawn": formatPercent(clearFraction({ clearPixels, drawnPixels })),
  };
  for (const [label, value] of Object.entries(totals)) {
    byId("totals").append(html("div", {}, html("dt", {}, label), html("dd", {}, value)));
  }
}

function connectSpriteControls() {
  for (const label of Object.keys(SORT_SCORES)) {
    byId("order").append(html("option", {}, label));
  }
  byId("filter").oninput = filterAndSortSprites;
  byId("order").onchange = filterAndSortSprites;
  byId("controls").onsubmit = (event) => event.preventDefault(); // Enter in the filter must not load the page again
  byId("previous").onclick = () => showCardsFrom(pageStart - CARDS_PER_PAGE);
  byId("next").onclick = () => showCardsFrom(pageStart + CARDS_PER_PAGE);
  byId("animate").checked = !matchMedia("(prefers-reduced-motion)").matches;
}

function buildSpritesTab() {
  showSpriteTotals();
  connectSpriteControls();
  connectCloseUpSliders();
  filterAndSortSprites();
  requestAnimationFrame(animateSprites);
}

// ---- The Weight tab. Its data is a `WeightCurve` of curve.py.

const PLOT = { left: 70, right: 690, top: 30, bottom: 380 }; // in the viewBox of the curve's SVG element
const MAX_AXIS_STEPS = 8;
const MIN_LABEL_DISTANCE = 16; // a point that is nearer than this to the one before it gets no label
const TRIANGLES_PER_QUAD = 2;

/**
 * Lays out an axis for some values, between two coordinates of the plot. Returns its `ticks`, which are round numbers
 * that span the values, and `place`, a function from a value to its coordinate.
 */
function makeAxis(values, startCoordinate, endCoordinate) {
  const lowest = Math.min(...values);
  const highest = Math.max(...values, lowest + 1);
  const span = highest - lowest;

  // The step is the least of 1, 2, 5 and 10 times a power of ten that does not give too many ticks.
  const powerOfTen = 10 ** Math.floor(Math.log10(span / 4));
  const roundSteps = [1, 2, 5, 10].map((factor) => powerOfTen * factor);
  const step = roundSteps.find((candidate) => span / candidate <= MAX_AXIS_STEPS);
  const firstStep = Math.floor(lowest / step);
  const stepCount = Math.ceil(highest / step) - firstStep;

  return {
    ticks: Array.from({ length: stepCount + 1 }, (_, index) => (firstStep + index) * step),
    place: (value) => startCoordinate + ((value / step - firstStep) / stepCount) * (endCoordinate - startCoordinate),
  };
}

function isProjectsWeight(point) {
  return point.weight === data.curve.weight;
}

function classOfPoint(point) {
  return isProjectsWeight(point) ? "chosen" : "";
}

/** Draws the grid, the ticks' labels and the titles of both axes. */
function drawAxes(plot, xAxis, yAxis) {
  for (const triangles of xAxis.ticks) {
    const x = xAxis.place(triangles);
    plot.append(svg("line", { x1: x, x2: x, y1: PLOT.top, y2: PLOT.bottom }));
    plot.append(svg("text", { x, y: PLOT.bottom + 20 }, formatCompact(triangles)));
  }
  for (const area of yAxis.ticks) {
    const y = yAxis.place(area);
    plot.append(svg("line", { x1: PLOT.left, x2: PLOT.right, y1: y, y2: y }));
    plot.append(svg("text", { x: PLOT.left - 22, y: y + 4 }, `${formatCompact(area)}%`));
  }

  const middleX = (PLOT.left + PLOT.right) / 2;
  const middleY = (PLOT.top + PLOT.bottom) / 2;
  plot.append(svg("text", { x: middleX, y: PLOT.bottom + 48 }, "Triangles, in all frames"));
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
    const label = hasRoom || isProjectsWeight(point) ? point.weight : "";
    const radius = isProjectsWeight(point) ? 7 : 4;
    plot.append(svg("circle", { cx: x, cy: y, r: radius, class: classOfPoint(point) }));
    plot.append(svg("text", { x: x + 16, y: y - 10, class: classOfPoint(point) }, label));
    previous = dot;
  }
}

function makeTableRow(cellTag, cells, attributes = {}) {
  return html("tr", attributes, ...cells.map((cell) => html(cellTag, {}, cell)));
}

function tabulatePoints(table, points) {
  table.append(makeTableRow("th", ["Weight", "Triangles", "Area drawn"]));
  for (const point of points) {
    const cells = [point.weight, formatWhole(point.triangles), formatPercent(point.area / 100)];
    table.append(makeTableRow("td", cells, { class: classOfPoint(point) }));
  }
}

function buildWeightTab() {
  const { weight, sample: sampleSize, frames: frameCount } = data.curve;
  const estimate = `Estimated from ${formatWhole(sampleSize)} of the ${formatWhole(frameCount)} frames.`;
  const method = sampleSize < frameCount ? estimate : "From every frame.";
  byId("method").textContent = `${method} This project's is ${weight}.`;

  const withoutMeshes = { weight: "quads", triangles: TRIANGLES_PER_QUAD * frameCount, area: 100 };
  const points = [withoutMeshes, ...data.curve.points];
  const triangleCounts = points.map((point) => point.triangles);
  const areas = points.map((point) => point.area);
  const xAxis = makeAxis(triangleCounts, PLOT.left, PLOT.right);
  const yAxis = makeAxis(areas, PLOT.bottom, PLOT.top);

  drawAxes(byId("curve"), xAxis, yAxis);
  drawCurve(byId("curve"), points, xAxis, yAxis);
  tabulatePoints(byId("points"), points);
}

// ---- The Report tab. Its data is a `ReportTab` of charts.py.

/** Names the fields of a `ChartBar` or a `FrameBar`. Only the second has the last three. */
function readBar([label, value, spriteName, direction, frameIndex]) {
  return { label, value, spriteName, direction, frameIndex };
}

/** Makes a bar's label. If the bar stands for a frame of a sprite on this page, the label is a link to its close-up. */
function makeBarLabel({ label, spriteName, direction, frameIndex }) {
  const sprite = spriteName ? sprites.find(({ name }) => name === spriteName) : undefined;
  if (!sprite) return pathLabel("span", label);

  const link = pathLabel("a", label);
  link.href = "#report";
  link.onclick = () => showCloseUp(sprite, { direction, frameIndex, isPaused: true });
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

function buildReportTab() {
  for (const { title, charts } of data.bake.groups) {
    if (charts.length === 0) continue;
    byId("report").append(html("h2", {}, title), html("div", { class: "charts" }, ...charts.map(makeChart)));
  }
}

// ---- The Mesh maps tab. Its data is a list of `ThumbnailSet` of mesh_maps.py.

function makeThumbnail(meshMap) {
  let caption = `${meshMap.usage}, ${meshMap.size.join(" x ")}`;
  if (meshMap.scale) caption += `, scale ${Number(meshMap.scale.toPrecision(3))}`; // `Number` drops trailing zeros
  return html(
    "figure",
    { class: "card" },
    html("img", { src: meshMap.picture, alt: meshMap.usage, loading: "lazy" }),
    html("span", {}, caption),
    pathLabel("small", meshMap.path),
  );
}

function buildMeshMapsTab() {
  for (const { name, maps } of data.sets) {
    byId("maps").append(html("h2", {}, name), html("div", { class: "grid" }, ...maps.map(makeThumbnail)));
  }
}

// ---- The page as a whole

const TABS = [
  { id: "sprites", hasData: sprites.length > 0, build: buildSpritesTab },
  { id: "weight", hasData: data.curve !== null, build: buildWeightTab },
  { id: "report", hasData: data.bake !== null, build: buildReportTab },
  { id: "maps", hasData: data.sets.length > 0, build: buildMeshMapsTab },
];

/** Fills each tab that has data, and adds a link to it. Returns the `section` and the `link` of each. */
function buildTabs() {
  const tabs = [];
  for (const { id, hasData, build } of TABS) {
    if (!hasData) continue;
    build();
    const section = byId(id);
    const link = html("a", { href: `#${id}` }, section.getAttribute("aria-label"));
    document.querySelector("nav").append(link);
    tabs.push({ section, link });
  }
  return tabs;
}

/** Shows the tab that the address names, or else the first, and hides the others. */
function showChosenTab(tabs) {
  const chosen = tabs.find((tab) => tab.link.hash === location.hash) ?? tabs[0];
  for (const tab of tabs) {
    tab.section.hidden = tab !== chosen;
    tab.link.ariaCurrent = tab === chosen ? "page" : null;
  }
}

/** Lists the bake's failures, and the files that could not be read. */
function showFaults(hasTabs) {
  const faults = [...(data.bake?.failures ?? []), ...data.faults];
  const lines = faults.slice(0, MAX_FAULTS_SHOWN);
  if (faults.length > lines.length) lines.push(`and ${formatWhole(faults.length - lines.length)} more`);
  if (!hasTabs) lines.push("The bake has no files.");
  byId("faults").append(...lines.map((line) => html("li", {}, line)));
}

function buildPage() {
  document.title = `${data.title} - gpubake`;
  document.querySelector("h1").textContent = data.title;

  const tabs = buildTabs();
  showFaults(tabs.length > 0);
  showChosenTab(tabs);
  addEventListener("hashchange", () => showChosenTab(tabs));
}

buildPage();
