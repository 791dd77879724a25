"use strict";
// Every name reaches the page as a text node or an attribute's value, never as markup.

const PAGE_SIZE = 60;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("curve").namespaceURI, tag), attributes, children);
const path = (tag, text) => html(tag, { class: "path", title: text }, html("bdi", { dir: "ltr" }, text)); // cut at its start

// Drawing

const sprites = data.sprites.map(([name, frames, pixels, drawn, visible, triangles], number) => ({
  number, name, frames, pixels, drawn, triangles, waste: drawn - visible,
}));

/** Draws one sprite on one canvas. Its picture is decoded only when it is first seen. */
class View {
  constructor(sprite, canvas) {
    Object.assign(this, { sprite, canvas, direction: 0, frame: 0, held: false, shown: "" });
  }

  load() {
    const block = byId(`sprite-${this.sprite.number}`);
    if (!block?.nextSibling) return; // the page is still arriving
    this.drawing = JSON.parse(block.textContent);
    this.image = new Image();
    this.image.src = this.drawing.sheet;
    this.bounds = this.drawing.frames.flatMap((frame) => [frame.stored, frame.source]).reduce(
      ([left, top, right, bottom], [x, y, width, height]) =>
        [Math.min(left, x), Math.min(top, y), Math.max(right, x + width), Math.max(bottom, y + height)],
      [Infinity, Infinity, -Infinity, -Infinity]);
  }

  /** Returns the frame, if it had to be drawn. */
  update(time) {
    if (!this.drawing) this.load();
    if (!this.image?.complete) return null;
    const { directions, frames, duration } = this.drawing;
    const slots = directions[(this.direction %= directions.length)]; // a report may be older than the sprite
    this.frame %= slots.length;
    if (byId("animate").checked && !this.held) this.frame = Math.floor((time / (duration || 1000)) * slots.length) % slots.length;
    const state = [this.direction, this.frame, byId("wires").checked].join();
    if (state === this.shown) return null;
    this.canvas.dataset.shown = this.shown = state;
    this.draw(frames[slots[this.frame]]);
    return frames[slots[this.frame]];
  }

  draw({ sheet, stored, source, corners }) {
    const { width, height } = this.canvas, [left, top, right, bottom] = this.bounds;
    const fit = Math.min((width - 16) / (right - left), (height - 16) / (bottom - top));
    const scale = fit > 2 ? Math.floor(fit) : fit, pen = this.canvas.getContext("2d");
    pen.reset();
    pen.setTransform(scale, 0, 0, scale, (width - scale * (left + right)) / 2, (height - scale * (top + bottom)) / 2);
    pen.imageSmoothingEnabled = scale * this.drawing.step < 1;
    pen.drawImage(this.image, ...sheet, ...stored);
    if (!byId("wires").checked) return;
    pen.lineWidth = 1 / scale;
    pen.lineJoin = "round";
    pen.strokeStyle = "#9ba3b480";
    pen.strokeRect(...source);
    pen.translate(stored[0], stored[1]);
    for (let at = 0; at < corners.length; at += 6) {
      pen.moveTo(corners[at + 4], corners[at + 5]);
      for (const corner of [0, 2, 4]) pen.lineTo(corners[at + corner], corners[at + corner + 1]);
    }
    pen.strokeStyle = "#4cffc0";
    pen.stroke();
  }
}

const dialog = document.querySelector("dialog"), onScreen = new Set();
let closeUp = null;
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) onScreen[isIntersecting && target.isConnected ? "add" : "delete"](target.view);
});

function describeCloseUp({ source, corners }) {
  const { directions, step } = closeUp.drawing;
  Object.assign(byId("direction"), { max: directions.length - 1, value: closeUp.direction, disabled: directions.length < 2 });
  Object.assign(byId("frame"), { max: directions[0].length - 1, value: closeUp.frame, disabled: directions[0].length < 2 });
  byId("facts").textContent =
    `Direction ${closeUp.direction}, frame ${closeUp.frame}: ${source[2]} x ${source[3]}, ` +
    `${counted(corners.length / 6, "triangle")}${step > 1 ? `; shown at 1/${step} of its resolution` : ""}`;
}

function tick(time) {
  requestAnimationFrame(tick);
  const frame = dialog.open && closeUp.update(time);
  if (frame) describeCloseUp(frame);
  if (!dialog.open) for (const view of onScreen) view.update(time);
}

function showCloseUp(sprite, pose = {}) {
  closeUp = Object.assign(new View(sprite, dialog.querySelector("canvas")), pose);
  dialog.querySelector("h2").textContent = sprite.name;
  dialog.showModal();
}

// Sprites

const ORDERS = {
  "Clear pixels drawn": (sprite) => sprite.waste,
  "Share of clear pixels": (sprite) => sprite.waste / (sprite.drawn || 1),
  "Triangles a frame": (sprite) => sprite.triangles / sprite.frames,
  "Area saved": (sprite) => sprite.pixels - sprite.drawn,
  Frames: (sprite) => sprite.frames,
  Name: () => 0,
};
let listed = [], first = 0;

function makeCard(sprite) {
  const canvas = html("canvas", { width: 240, height: 200 });
  const card = html("button", { class: "card", type: "button" }, canvas, path("span", sprite.name),
    html("small", {}, `${brief(sprite.waste)} clear px drawn (${percent(sprite.waste / (sprite.drawn || 1))})`),
    html("small", {}, `${counted(sprite.frames, "frame")}, ${counted(sprite.triangles, "triangle")}`));
  card.view = new View(sprite, canvas);
  card.onclick = () => showCloseUp(sprite);
  watcher.observe(card);
  return card;
}

function turnTo(start) {
  const shown = listed.slice((first = start), first + PAGE_SIZE);
  watcher.disconnect();
  onScreen.clear();
  byId("cards").replaceChildren(...shown.map(makeCard));
  byId("range").textContent = shown.length ? `${whole(first + 1)} to ${whole(first + shown.length)} of ${whole(listed.length)}` : "None";
  byId("previous").disabled = !first;
  byId("next").disabled = first + PAGE_SIZE >= listed.length;
}

function list() {
  const text = byId("filter").value.toLowerCase(), measure = ORDERS[byId("order").value];
  listed = sprites.filter((sprite) => sprite.name.toLowerCase().includes(text));
  listed.sort((a, b) => measure(b) - measure(a) || (a.name < b.name ? -1 : 1));
  turnTo(0);
}

function showSprites() {
  const sum = (field) => sprites.reduce((total, sprite) => total + sprite[field], 0);
  const totals = {
    Sprites: whole(sprites.length),
    Frames: whole(sum("frames")),
    Triangles: whole(sum("triangles")),
    "Area saved against quads": percent(1 - sum("drawn") / sum("pixels")),
    "Clear share of what is drawn": percent(sum("waste") / (sum("drawn") || 1)),
  };
  byId("totals").append(...Object.entries(totals).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
  byId("order").append(...Object.keys(ORDERS).map((name) => html("option", {}, name)));
  byId("filter").oninput = byId("order").onchange = list;
  byId("controls").onsubmit = () => false;
  byId("previous").onclick = () => turnTo(first - PAGE_SIZE);
  byId("next").onclick = () => turnTo(first + PAGE_SIZE);
  byId("direction").oninput = ({ target }) => (closeUp.direction = +target.value);
  byId("frame").oninput = ({ target }) => Object.assign(closeUp, { frame: +target.value, held: true });
  byId("animate").checked = !matchMedia("(prefers-reduced-motion)").matches;
  list();
  requestAnimationFrame(tick);
}

// The weight

/** Round values that span these, and a function from a value to a place between two ends. */
function axis(values, start, end) {
  const low = Math.min(...values), high = Math.max(...values, low + 1), power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 8);
  const from = Math.floor(low / step), count = Math.ceil(high / step) - from;
  return [Array.from({ length: count + 1 }, (_, at) => (from + at) * step), (value) => start + ((value / step - from) / count) * (end - start)];
}

function showWeight() {
  const { points, weight, sample, frames } = data.curve;
  const all = [{ weight: "quads", triangles: 2 * frames, area: 100 }, ...points];
  const [columns, x] = axis(all.map((point) => point.triangles), 70, 690);
  const [rows, y] = axis(all.map((point) => point.area), 380, 30);
  const mark = (point) => (point.weight === weight ? "chosen" : "");
  const isClear = (point, before) => !before || Math.hypot(x(point.triangles) - x(before.triangles), y(point.area) - y(before.area)) > 16;
  byId("method").textContent =
    (sample < frames ? `Estimated from ${whole(sample)} of the ${whole(frames)} frames.` : "From every frame.") + ` This project's is ${weight}.`;
  byId("curve").append(
    ...columns.flatMap((at) => [svg("line", { x1: x(at), x2: x(at), y1: 30, y2: 380 }), svg("text", { x: x(at), y: 400 }, brief(at))]),
    ...rows.flatMap((at) => [svg("line", { x1: 70, x2: 690, y1: y(at), y2: y(at) }), svg("text", { x: 48, y: y(at) + 4 }, `${brief(at)}%`)]),
    svg("text", { x: 380, y: 428 }, "Triangles, in all frames"),
    svg("text", { transform: "translate(14 205) rotate(-90)" }, "Area drawn, against quads"),
    svg("polyline", { points: all.map((point) => [x(point.triangles), y(point.area)]).join(" ") }),
    ...all.flatMap((point, at) => [
      svg("circle", { cx: x(point.triangles), cy: y(point.area), r: mark(point) ? 7 : 4, class: mark(point) }),
      svg("text", { x: x(point.triangles) + 16, y: y(point.area) - 10, class: mark(point) }, mark(point) || isClear(point, all[at - 1]) ? point.weight : ""),
    ]));
  const row = (tag, cells, attributes) => html("tr", attributes, ...cells.map((cell) => html(tag, {}, cell)));
  byId("points").append(row("th", ["Weight", "Triangles", "Area drawn"]),
    ...all.map((point) => row("td", [point.weight, whole(point.triangles), percent(point.area / 100)], { class: mark(point) })));
}

// The report, and mesh maps

function makeChart({ title, bars }) {
  const most = Math.max(...bars.map((bar) => bar[1]));
  const cells = bars.flatMap(([label, value, name, direction, frame]) => {
    const sprite = name && sprites.find((one) => one.name === name), text = path(sprite ? "a" : "span", label), bar = html("i");
    if (sprite) Object.assign(text, { href: "#report", onclick: () => showCloseUp(sprite, { direction, frame, held: true }) });
    bar.style.width = percent(value / most);
    return [text, bar, html("data", { value }, whole(value))];
  });
  return html("div", { class: "chart" }, html("h3", {}, title), html("div", { class: "bars" }, ...cells));
}

function showReport() {
  for (const { title, charts } of data.bake.groups)
    if (charts.length) byId("report").append(html("h2", {}, title), html("div", { class: "charts" }, ...charts.map(makeChart)));
}

function showMaps() {
  const figure = (map) => html("figure", { class: "card" },
    html("img", { src: map.picture, alt: map.usage, loading: "lazy" }),
    html("span", {}, `${map.usage}, ${map.size.join(" x ")}${map.scale ? `, scale ${+map.scale.toPrecision(3)}` : ""}`),
    path("small", map.path));
  for (const { name, maps } of data.sets) byId("maps").append(html("h2", {}, name), html("div", { class: "grid" }, ...maps.map(figure)));
}

// Tabs

const tabs = [
  ["sprites", sprites.length, showSprites], ["weight", data.curve, showWeight],
  ["report", data.bake, showReport], ["maps", data.sets.length, showMaps],
].filter(([, has]) => has).map(([id, , show]) => {
  show();
  return { section: byId(id), link: html("a", { href: `#${id}` }, byId(id).getAttribute("aria-label")) };
});

function chooseTab() {
  const chosen = tabs.find(({ link }) => link.hash === location.hash) ?? tabs[0];
  for (const { section, link } of tabs) {
    section.hidden = section !== chosen.section;
    link.ariaCurrent = section.hidden ? null : "page";
  }
}

const faults = [...(data.bake?.failures ?? []), ...data.faults];
if (faults.length > 20) faults.splice(20, Infinity, `and ${whole(faults.length - 20)} more`);
if (!tabs.length) faults.push("The bake has no files.");
byId("faults").append(...faults.map((fault) => html("li", {}, fault)));
document.querySelector("h1").textContent = data.title;
document.title = `${data.title} - gpubake`;
document.querySelector("nav").append(...tabs.map(({ link }) => link));
addEventListener("hashchange", chooseTab);
chooseTab();
