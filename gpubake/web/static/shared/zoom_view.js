// A canvas whose content can be zoomed and moved, by mouse, touch or keyboard.
//
// The content has coordinates of its own, in its pixels, with y down. The *probe* is the point of the content that the
// user is asking about: the one under the pointer or, after a key was pressed, the one under a cross in the middle.

import { button, hasBrowserModifier, html } from "gpubake/shared/dom.js";

const MARGIN = 8; // on each side of fitted content, in CSS pixels
const ZOOM_STEP = Math.SQRT2;
const WHEEL_PIXELS_PER_DOUBLING = 240;
const WHEEL_LINE_PIXELS = 16;
const MAX_SCALE = 256;
const MIN_SCALE_OF_FIT = 0.25;
const KEY_PAN_PIXELS = 40;
const CROSS_ARM = 9;

const DIRECTION_BY_KEY = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_HELP = "Drag or use the arrow keys to move, with Shift by one pixel. The wheel, + and - zoom. 0 fits.";

export class ZoomView {
  /**
   * `paint(context, scale)` draws the content in its own coordinates; `scale` is the CSS pixels for one of its pixels.
   * `onProbe(point)` is told the probe after every change, or null if there is none.
   */
  constructor({ label, paint, onProbe }) {
    this.paint = paint;
    this.onProbe = onProbe;
    this.bounds = null; // left, top, right and bottom of the content; null while there is none
    this.scale = 1;
    this.centre = { x: 0, y: 0 }; // the point of the content that is in the middle of the canvas
    this.isFitted = true; // the content then follows the canvas's size
    this.pointer = null; // where the pointer is, in CSS pixels from the middle of the canvas
    this.showsCross = false;
    this.pressedPointers = new Map(); // by id, where each one was last
    this.isDrawPending = false;

    this.canvas = html("canvas", { tabindex: 0, role: "application", "aria-label": `${label}. ${KEY_HELP}` });
    this.zoomText = html("span", { class: "zoom-level" });
    const tools = html(
      "div",
      { class: "view-tools", title: KEY_HELP },
      button("−", () => this.zoomBy(1 / ZOOM_STEP), { "aria-label": "Zoom out" }),
      button("+", () => this.zoomBy(ZOOM_STEP), { "aria-label": "Zoom in" }),
      button("Fit", () => this.fit()),
      button("1:1", () => this.zoomBy(1 / this.scale), { "aria-label": "Full size" }),
      this.zoomText,
    );
    this.element = html("div", { class: "zoom-view" }, this.canvas, tools);

    this.listen();
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  /** Shows new content, whole. With null, the canvas is emptied at once. */
  show(bounds) {
    this.bounds = bounds;
    this.isFitted = true;
    this.draw();
  }

  /** Shows other content that starts at (0, 0), and keeps to the same part of it, even if its resolution differs. */
  showSamePart(bounds) {
    if (this.bounds) {
      const growth = bounds.right / this.bounds.right;
      this.centre = { x: this.centre.x * growth, y: (this.centre.y * bounds.bottom) / this.bounds.bottom };
      this.scale /= growth;
    }
    this.bounds = bounds;
    this.draw();
  }

  fit() {
    this.isFitted = true;
    this.redraw();
  }

  /** Zooms about a point of the canvas, in CSS pixels from its middle. */
  zoomBy(factor, anchor = { x: 0, y: 0 }) {
    if (!this.bounds) return;
    const fixedPoint = this.toContent(anchor);
    const minScale = Math.min(MIN_SCALE_OF_FIT * this.scaleToFit(), 1);
    this.scale = Math.min(Math.max(this.scale * factor, minScale), Math.max(MAX_SCALE, this.scaleToFit()));
    this.moveTo({ x: fixedPoint.x - anchor.x / this.scale, y: fixedPoint.y - anchor.y / this.scale });
  }

  /** Puts a point of the content into the middle. The content cannot be moved out of sight. */
  moveTo({ x, y }) {
    if (!this.bounds) return;
    const { left, top, right, bottom } = this.bounds;
    this.centre = { x: Math.min(Math.max(x, left), right - 0.5), y: Math.min(Math.max(y, top), bottom - 0.5) };
    this.isFitted = false;
    this.redraw();
  }

  toContent({ x, y }) {
    return { x: this.centre.x + x / this.scale, y: this.centre.y + y / this.scale };
  }

  scaleToFit() {
    const { left, top, right, bottom } = this.bounds;
    const scaleToFitWidth = Math.max(this.canvas.clientWidth - 2 * MARGIN, 1) / (right - left);
    const scaleToFitHeight = Math.max(this.canvas.clientHeight - 2 * MARGIN, 1) / (bottom - top);
    return Math.min(scaleToFitWidth, scaleToFitHeight);
  }

  // ---- Drawing

  /** Draws before the next frame, however often it is asked to. */
  redraw() {
    if (this.isDrawPending) return;
    this.isDrawPending = true;
    requestAnimationFrame(() => {
      this.isDrawPending = false;
      this.draw();
    });
  }

  draw() {
    const { canvas } = this;
    const width = Math.round(canvas.clientWidth * devicePixelRatio);
    const height = Math.round(canvas.clientHeight * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.reset();
    if (!this.bounds || width === 0) {
      this.zoomText.textContent = "";
      this.onProbe(null);
      return;
    }

    if (this.isFitted) {
      const { left, top, right, bottom } = this.bounds;
      this.scale = this.scaleToFit();
      this.centre = { x: (left + right) / 2, y: (top + bottom) / 2 };
    }
    const deviceScale = this.scale * devicePixelRatio;
    const originX = Math.round(width / 2 - deviceScale * this.centre.x);
    const originY = Math.round(height / 2 - deviceScale * this.centre.y);
    context.save();
    context.setTransform(deviceScale, 0, 0, deviceScale, originX, originY);
    this.paint(context, this.scale);
    context.restore();

    if (this.showsCross) drawCross(context, width / 2, height / 2);
    this.zoomText.textContent = `${Math.round(100 * this.scale)}%`;
    this.reportProbe();
  }

  reportProbe() {
    const probe = this.showsCross ? { x: 0, y: 0 } : this.pointer;
    this.onProbe(probe && this.bounds ? this.toContent(probe) : null);
  }

  // ---- Input

  listen() {
    const { canvas } = this;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.pressedPointers.set(event.pointerId, this.placeOf(event));
      this.followPointer(event);
    };
    canvas.onpointermove = (event) => this.followPointer(event);
    canvas.onlostpointercapture = (event) => this.pressedPointers.delete(event.pointerId);
    canvas.onpointerleave = (event) => {
      if (event.pointerType === "touch") return; // a finger that is lifted leaves its probe
      this.pointer = null;
      this.reportProbe();
    };
    canvas.ondblclick = () => this.fit();
    canvas.addEventListener("wheel", (event) => this.followWheel(event), { passive: false });
    canvas.onkeydown = (event) => this.followKey(event);
    canvas.onfocus = () => this.setCross(canvas.matches(":focus-visible"));
    canvas.onblur = () => this.setCross(false);
  }

  setCross(isShown) {
    if (this.showsCross !== isShown) this.redraw();
    this.showsCross = isShown;
  }

  /** Where an event happened, in CSS pixels from the middle of the canvas. */
  placeOf(event) {
    const box = this.canvas.getBoundingClientRect();
    return { x: event.clientX - box.left - box.width / 2, y: event.clientY - box.top - box.height / 2 };
  }

  /** One pressed pointer drags the content, and two pinch it. */
  followPointer(event) {
    const place = this.placeOf(event);
    const before = this.pressedPointers.get(event.pointerId);
    this.pointer = place;
    this.setCross(false);

    if (before && (before.x !== place.x || before.y !== place.y)) {
      this.pressedPointers.set(event.pointerId, place);
      const other = [...this.pressedPointers.values()].find((pressed) => pressed !== place);
      if (other) {
        const distanceTo = ({ x, y }) => Math.hypot(x - other.x, y - other.y) || 1;
        this.zoomBy(distanceTo(place) / distanceTo(before), other);
      } else {
        this.moveTo(this.toContent({ x: before.x - place.x, y: before.y - place.y }));
      }
    }
    this.reportProbe();
  }

  followWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PIXELS);
    this.zoomBy(2 ** (-pixels / WHEEL_PIXELS_PER_DOUBLING), this.placeOf(event));
  }

  followKey(event) {
    if (hasBrowserModifier(event)) return;
    if (event.key in DIRECTION_BY_KEY) {
      const [x, y] = DIRECTION_BY_KEY[event.key];
      const distance = event.shiftKey ? this.scale : KEY_PAN_PIXELS;
      this.moveTo(this.toContent({ x: x * distance, y: y * distance }));
    } else if (event.key === "+" || event.key === "=") {
      this.zoomBy(ZOOM_STEP);
    } else if (event.key === "-") {
      this.zoomBy(1 / ZOOM_STEP);
    } else if (event.key === "0") {
      this.fit();
    } else if (event.key === "1") {
      this.zoomBy(1 / this.scale);
    } else {
      return;
    }
    event.preventDefault();
    this.setCross(true);
  }
}

/** Draws a white cross with a black rim, which shows on any colour. */
function drawCross(context, x, y) {
  const arm = CROSS_ARM * devicePixelRatio;
  context.beginPath();
  context.moveTo(x - arm, y);
  context.lineTo(x + arm, y);
  context.moveTo(x, y - arm);
  context.lineTo(x, y + arm);
  for (const [color, width] of [["black", 3], ["white", 1]]) {
    context.strokeStyle = color;
    context.lineWidth = width * devicePixelRatio;
    context.stroke();
  }
}
