// The Sprites tab: the totals, and a page of cards that play their sprites.
//
// Its parameters in the address are `filter`, `sort`, and `page`, which counts from 1.

import { sprites } from "gpubake/preview/blocks.js";
import { loadDrawing } from "gpubake/preview/sprite_drawing.js";
import { currentPlace, goWith, linkTo, linkWith, notePlace } from "gpubake/shared/address.js";
import { byId, html, pathLabel } from "gpubake/shared/dom.js";
import { formatCompact, formatPercent, formatWhole } from "gpubake/shared/format.js";

const CARDS_PER_PAGE = 60;
const CANVAS_SIZE = { width: 240, height: 200 };
const CANVAS_MARGIN = 8; // in pixels, on each side

/** The part of what is drawn that is clear, for a sprite or for a sum of sprites. */
function clearFraction({ clearPixels, drawnPixels }) {
  return clearPixels / (drawnPixels || 1);
}

/** What every card shows, and what the cards can be sorted by. The highest value comes first, and ties go by name. */
const FIGURES = [
  { key: "clear", label: "Clear pixels drawn", of: (sprite) => sprite.clearPixels, format: formatCompact },
  { key: "share", label: "Share of clear pixels", of: clearFraction, format: formatPercent },
  {
    key: "triangles",
    label: "Triangles a frame",
    of: (sprite) => sprite.triangleCount / sprite.frameCount,
    format: formatCompact,
  },
  {
    key: "saved",
    label: "Area saved",
    of: (sprite) => sprite.sourcePixels - sprite.drawnPixels,
    format: (pixels) => `${formatCompact(pixels)} px`,
  },
  { key: "frames", label: "Frames", of: (sprite) => sprite.frameCount, format: formatWhole },
];
const ORDERS = [...FIGURES, { key: "name", label: "Name", of: () => 0 }];

// ---- Animation. Only the cards that are in the window are loaded and played.

/** Plays the first direction of one sprite on its card's canvas. */
class CardPlayer {
  constructor(sprite, canvas) {
    this.sprite = sprite;
    this.canvas = canvas;
    this.isLoading = false;
    this.drawing = null;
    this.frameIndex = 0;
  }

  async load() {
    this.isLoading = true;
    try {
      this.drawing = await loadDrawing(this.sprite);
      this.bounds = this.drawing.bounds(0, true);
    } catch (error) {
      this.canvas.after(html("small", { class: "error", title: error.message }, error.message));
    }
  }

  update(timeMs) {
    if (!this.isLoading) this.load();
    if (!this.drawing) return;

    if (byId("animate").checked) this.frameIndex = this.drawing.frameIndexAt(timeMs);
    const wireframe = byId("wires").checked;
    const state = [this.frameIndex, wireframe].join();
    if (state === this.canvas.dataset.shown) return;
    this.canvas.dataset.shown = state;
    this.draw({ wireframe });
  }

  /** Draws the current frame, with the scale and the place that centre the whole animation on the canvas. */
  draw(layers) {
    const { width, height } = CANVAS_SIZE;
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
    this.drawing.paint(context, this.drawing.pose(0, this.frameIndex, true), scale, layers);
  }
}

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

/** Brings the cards in the window up to a time. The page calls it for every frame of the screen. */
export function animateCards(timeMs) {
  for (const player of playersOnScreen) player.update(timeMs);
}

// ---- The cards

let shownListing = null; // what `showSprites` has last listed, as a link

function makeCard(sprite, order, listParameters) {
  const canvas = html("canvas", CANVAS_SIZE);
  const figures = FIGURES.map((figure) => {
    const value = html("dd", {}, figure.format(figure.of(sprite)));
    return html("div", { class: figure === order ? "sorted" : null }, html("dt", {}, figure.label), value);
  });
  const href = linkTo("sprites", { ...listParameters, sprite: sprite.name });
  const card = html("a", { class: "card", href }, canvas, pathLabel("span", sprite.name), html("dl", {}, ...figures));
  playersByCard.set(card, new CardPlayer(sprite, canvas));
  return card;
}

function listSprites(filterText, order) {
  const compareNames = (a, b) => (a.name < b.name ? -1 : 1);
  const listed = sprites.filter((sprite) => sprite.name.toLowerCase().includes(filterText.toLowerCase()));
  return listed.sort((a, b) => order.of(b) - order.of(a) || compareNames(a, b));
}

function connectPager(page, pageCount) {
  for (const [id, targetPage] of [["previous", page - 1], ["next", page + 1]]) {
    byId(id).onclick = () => goWith({ page: targetPage > 1 ? targetPage : null });
    const isAtEnd = targetPage < 1 || targetPage > pageCount;
    const hadFocus = byId(id) === document.activeElement;
    byId(id).disabled = isAtEnd;
    if (isAtEnd && hadFocus) byId("cards").firstElementChild?.focus({ preventScroll: true });
  }
}

/** Shows the page of cards that the parameters of the address ask for, unless it is there already. */
export function showSprites({ filter = "", sort, page: pageText }) {
  const listParameters = { filter, sort, page: pageText };
  const listing = linkTo("sprites", listParameters);
  if (listing === shownListing) return;
  shownListing = listing;

  const order = ORDERS.find(({ key }) => key === sort) ?? ORDERS[0];
  byId("order").value = order.key;
  if (byId("filter").value !== filter) byId("filter").value = filter;

  const listed = listSprites(filter, order);
  const pageCount = Math.ceil(listed.length / CARDS_PER_PAGE);
  const page = Math.max(Math.min(Number.parseInt(pageText) || 1, pageCount), 1);
  const start = (page - 1) * CARDS_PER_PAGE;
  const cards = listed.slice(start, start + CARDS_PER_PAGE).map((sprite) => makeCard(sprite, order, listParameters));
  byId("cards").replaceChildren(...cards);

  cardObserver.disconnect();
  playersOnScreen.clear();
  for (const card of cards) cardObserver.observe(card);

  const range = `${formatWhole(start + 1)} to ${formatWhole(start + cards.length)} of ${formatWhole(listed.length)}`;
  byId("range").textContent = cards.length > 0 ? range : "None";
  connectPager(page, pageCount);
}

function showTotals() {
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

/** Lists the sprites as the controls ask, from the first page. Back does not go through every letter of a filter. */
function followControls() {
  const sort = byId("order").value;
  notePlace(linkWith({ filter: byId("filter").value, sort: sort === ORDERS[0].key ? null : sort, page: null }));
  showSprites(currentPlace().parameters);
}

export function buildSpritesTab() {
  showTotals();
  byId("order").append(...ORDERS.map(({ key, label }) => html("option", { value: key }, label)));
  byId("filter").oninput = followControls;
  byId("order").onchange = followControls;
  byId("controls").onsubmit = (event) => event.preventDefault(); // Enter in the filter must not load the page again
  byId("animate").checked = !matchMedia("(prefers-reduced-motion)").matches;
}
