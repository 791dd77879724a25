// The close-up: a dialog with one sprite, to zoom into and to step through.
//
// It is open while the address has the parameter `sprite`. `direction` and `frame` may follow; with a frame, the
// animation is paused there.

import { sprites } from "gpubake/preview/blocks.js";
import { COORDINATES_PER_TRIANGLE, loadDrawing, meshArea } from "gpubake/preview/sprite_drawing.js";
import { goWith, isNamedBy, linkWith, notePlace } from "gpubake/shared/address.js";
import { byId, hasBrowserModifier } from "gpubake/shared/dom.js";
import { formatCount, formatPercent } from "gpubake/shared/format.js";
import { ZoomView } from "gpubake/shared/zoom_view.js";

const LAYERS = ["wireframe", "clear", "cut", "faint"];
const ADDRESS_DELAY_MS = 150; // browsers limit how often the address may be changed

const dialog = document.querySelector("dialog");
const zoomView = new ZoomView({ label: "The sprite", paint, onProbe: describePixel });

let sprite = null; // the item of `sprites` that the dialog is open for
let drawing = null; // its drawing, or null until that has been loaded
let direction = 0;
let frameIndex = 0;
let playStartMs = null; // when frame 0 began; null while the animation is paused
let addressTimer = 0;

export function isCloseUpOpen() {
  return dialog.open;
}

/** Opens or closes the dialog as the parameters of the address say. */
export function showCloseUp(parameters) {
  clearTimeout(addressTimer);
  const wasShowing = sprite;
  sprite = sprites.find(({ name }) => isNamedBy(name, parameters.sprite)) ?? null;
  if (sprite === null || sprite !== wasShowing) {
    drawing = null;
    delete zoomView.canvas.dataset.shown;
    zoomView.show(null);
  }
  if (parameters.sprite === undefined) {
    dialog.close();
    return;
  }

  byId("sprite-name").textContent = parameters.sprite;
  byId("facts").textContent = sprite ? "Loading…" : "This bake has no sprite of that name.";
  enableControls();
  if (!dialog.open) {
    dialog.showModal();
    zoomView.canvas.focus();
  }
  if (sprite) startSprite(sprite, parameters);
}

async function startSprite(wantedSprite, parameters) {
  try {
    const loaded = drawing ?? (await loadDrawing(wantedSprite));
    if (sprite !== wantedSprite) return; // the user has moved on meanwhile
    drawing = loaded;
  } catch (error) {
    if (sprite === wantedSprite) byId("facts").textContent = `This sprite cannot be shown: ${error.message}.`;
    return;
  }

  // An address may be older than the sprite, and name a direction or a frame that it no longer has.
  const asIndex = (text, count) => Math.min(Math.max(Number.parseInt(text) || 0, 0), count - 1);
  direction = asIndex(parameters.direction, drawing.directions.length);
  frameIndex = asIndex(parameters.frame, drawing.frameCount);
  const isPlaying = parameters.frame === undefined && byId("animate").checked;
  playStartMs = isPlaying ? performance.now() : null;
  enableControls();
  refit();
}

// ---- Drawing

function currentPose() {
  return drawing.pose(direction, frameIndex, byId("moves").checked);
}

function paint(context, scale) {
  const layers = Object.fromEntries(LAYERS.map((layer) => [layer, byId(`layer-${layer}`).checked]));
  drawing.paint(context, currentPose(), scale, layers);
  zoomView.canvas.dataset.shown = [sprite.index, direction, frameIndex].join(); // for tests to wait on
}

function refit() {
  zoomView.show(drawing.bounds(direction, byId("moves").checked));
  describeFrame();
}

function enableControls() {
  const hasFrames = drawing?.frameCount > 1;
  for (const id of ["previous-frame", "play", "next-frame", "frame"]) byId(id).disabled = !hasFrames;
  byId("direction").disabled = !(drawing?.directions.length > 1);
  byId("moves").disabled = !drawing?.directions.flat().some(({ x, y }) => x || y);
  byId("layer-faint").parentElement.hidden = !drawing?.alphaThreshold; // with 0, no pixel is faint
}

/** Makes the sliders, the Play button and the caption agree with the current frame. */
function describeFrame() {
  Object.assign(byId("direction"), { max: drawing.directions.length - 1, value: direction });
  Object.assign(byId("frame"), { max: drawing.frameCount - 1, value: frameIndex });
  byId("play").textContent = playStartMs === null || drawing.frameCount === 1 ? "Play" : "Pause";

  const { frame } = currentPose();
  const [, , width, height] = frame.source;
  const triangles = formatCount(frame.corners.length / COORDINATES_PER_TRIANGLE, "triangle");
  const parts = [
    `Direction ${direction}, frame ${frameIndex}: ${width} x ${height}, ${triangles}`,
    `draws ${formatPercent(meshArea(frame) / (width * height))} of its quad`,
  ];
  if (frame.step.some(Boolean)) parts.push(`step ${frame.step.join(", ")}`);
  if (drawing.stride > 1) parts.push(`shown at 1/${drawing.stride} of its resolution`);
  byId("facts").textContent = parts.join(" · ");
}

function describePixel(point) {
  const pixel = point && drawing?.inspect(currentPose(), point);
  const fate = pixel?.isDrawn ? "drawn" : "cut away";
  byId("pixel").textContent = pixel ? `Pixel ${pixel.x}, ${pixel.y}: alpha ${pixel.alpha}, ${fate}` : "";
}

// ---- Playing

/** Moves on to the frame that is due. The page calls it for every frame of the screen. */
export function animateCloseUp() {
  if (!drawing || playStartMs === null) return;
  const dueIndex = drawing.frameIndexAt(performance.now() - playStartMs);
  if (dueIndex === frameIndex) return;
  frameIndex = dueIndex;
  zoomView.draw();
  describeFrame();
}

function pauseAt(index) {
  if (!drawing) return;
  frameIndex = (index + drawing.frameCount) % drawing.frameCount;
  playStartMs = null;
  zoomView.redraw();
  describeFrame();
  noteInAddress();
}

function playOrPause() {
  if (!drawing || playStartMs !== null) {
    pauseAt(frameIndex);
    return;
  }
  playStartMs = performance.now() - ((frameIndex + 0.01) / drawing.frameCount) * drawing.durationMs;
  describeFrame();
  noteInAddress();
}

function noteInAddress() {
  clearTimeout(addressTimer);
  const changes = { direction: direction || null, frame: playStartMs === null ? frameIndex : null };
  addressTimer = setTimeout(() => notePlace(linkWith(changes)), ADDRESS_DELAY_MS);
}

// ---- Controls

function close() {
  clearTimeout(addressTimer);
  goWith({ sprite: null, direction: null, frame: null });
}

function followKey(event) {
  if (hasBrowserModifier(event)) return;
  const isOnControl = event.target.matches("button, [type=checkbox]"); // where the space bar presses that
  if (event.key === " " && !isOnControl) {
    playOrPause();
  } else if (event.key === ",") {
    pauseAt(frameIndex - 1);
  } else if (event.key === ".") {
    pauseAt(frameIndex + 1);
  } else {
    return;
  }
  event.preventDefault();
}

export function buildCloseUp() {
  byId("close-up").append(zoomView.element);
  byId("play").textContent = "Play";

  byId("close").onclick = close;
  dialog.oncancel = close; // the Escape key
  dialog.onkeydown = followKey;
  byId("play").onclick = playOrPause;
  byId("previous-frame").onclick = () => pauseAt(frameIndex - 1);
  byId("next-frame").onclick = () => pauseAt(frameIndex + 1);
  byId("frame").oninput = (event) => pauseAt(event.target.valueAsNumber);
  byId("moves").onchange = refit;
  byId("layers").onchange = () => zoomView.redraw();
  byId("direction").oninput = (event) => {
    direction = event.target.valueAsNumber;
    refit();
    noteInAddress();
  };
}
