// Shows one mesh map flat, with its UV outline, the texels whose rays missed, and the value of the texel at the probe.
//
// A `map` here is a `MapView` of set_view.py. `pictures` has its decoded `highBytes`, and its `lowBytes` or null.

import { checkbox, html } from "gpubake/shared/dom.js";
import { formatShort } from "gpubake/shared/format.js";
import { readPixel } from "gpubake/shared/pixels.js";
import { ZoomView } from "gpubake/shared/zoom_view.js";

const OUTLINE_COLOR = "#4cffc0";
const FLOATS_PER_EDGE = 4;
const PROMPT = "Point at a texel to read its value.";

/** What the red, green and blue of a texel stand for. Each of those `samples` is from 0 to 1. */
function describeValue(map, samples) {
  const signed = samples.map((sample) => 2 * sample - 1);
  const asVector = (values) => `(${values.map((value) => value.toFixed(3)).join(", ")})`;
  switch (map.usage) {
    case "normal":
    case "bent":
    case "world":
      return `direction ${asVector(signed)}`;
    case "height":
      return `height ${formatShort(signed[0] * map.scale)} units`;
    case "curvature":
      return `curvature ${formatShort(signed[0] * map.scale)} a unit`;
    case "thickness":
      return `thickness ${formatShort(samples[0] * map.depth)} units`;
    case "ao":
      return `${(100 * samples[0]).toFixed(1)}% of rays escape`;
    case "position":
      return `position ${asVector(samples)} in the box`;
    default:
      return `#${samples.map((sample) => Math.round(255 * sample).toString(16).padStart(2, "0")).join("")}`;
  }
}

/** Makes one path of all edges, given as u and v of both ends, for a picture of this size. */
function outlinePath(edges, width, height) {
  const path = new Path2D();
  for (let start = 0; start < edges.length; start += FLOATS_PER_EDGE) {
    path.moveTo(edges[start] * width, (1 - edges[start + 1]) * height);
    path.lineTo(edges[start + 2] * width, (1 - edges[start + 3]) * height);
  }
  return path;
}

export class MapView {
  constructor() {
    this.map = null;
    this.pictures = null;
    this.shape = null; // as `loadShape` gives it
    this.outline = null; // a path, made when it is first drawn
    this.showsMissed = true;

    this.zoomView = new ZoomView({
      label: "The map",
      paint: (context, scale) => this.paint(context, scale),
      onProbe: (point) => this.describeTexel(point),
    });
    this.outlineBox = checkbox("UV outline", true, () => this.zoomView.redraw());
    this.caption = html("span", { class: "caption" });
    this.readout = html("output", { class: "readout" }, PROMPT);
    const tools = html("div", { class: "row" }, this.outlineBox.label, this.caption);
    this.element = html("div", { class: "map-view" }, this.zoomView.element, tools, this.readout);
  }

  /** The width and the height of the map, in texels. */
  get size() {
    const { width, height } = this.pictures.highBytes;
    return this.map.size ?? [width, height];
  }

  clear() {
    this.map = null;
    this.pictures = null;
    this.caption.textContent = "";
    delete this.element.dataset.shown;
    this.zoomView.show(null);
  }

  showMap(map, pictures) {
    this.map = map;
    this.pictures = pictures;
    this.outline = null;

    const [width, height] = this.size;
    const reduction = map.stride > 1 ? `, shown at 1/${map.stride} of that` : "";
    this.caption.textContent = `${map.path ?? map.usage}: ${width} x ${height}${reduction}`;
    this.element.dataset.shown = map.usage; // for tests to wait on
    this.zoomView.showSamePart({ left: 0, top: 0, right: width, bottom: height });
  }

  showShape(shape) {
    this.shape = shape;
    this.outline = null;
    this.zoomView.redraw();
  }

  showMissed(isShown) {
    this.showsMissed = isShown;
    this.zoomView.redraw();
  }

  paint(context, scale) {
    const [width, height] = this.size;
    context.imageSmoothingEnabled = scale * this.map.stride < 1; // enlarged texels stay sharp
    context.drawImage(this.pictures.highBytes, 0, 0, width, height);
    if (!this.shape) return;

    if (this.showsMissed && this.shape.missed) context.drawImage(this.shape.missed.picture, 0, 0, width, height);
    if (this.outlineBox.input.checked) {
      this.outline ??= outlinePath(this.shape.outline, width, height);
      context.lineWidth = 1 / scale;
      context.strokeStyle = OUTLINE_COLOR;
      context.stroke(this.outline);
    }
  }

  describeTexel(point) {
    const [width, height] = this.map ? this.size : [0, 0];
    const isOnMap = point && point.x >= 0 && point.y >= 0 && point.x < width && point.y < height;
    if (!isOnMap) {
      this.readout.textContent = PROMPT;
      return;
    }

    const { stride } = this.map;
    const column = Math.floor(point.x / stride);
    const row = Math.floor(point.y / stride);
    const { highBytes, lowBytes } = this.pictures;
    let levels = readPixel(highBytes, column, row).slice(0, 3);
    if (lowBytes) {
      const lowLevels = readPixel(lowBytes, column, row);
      levels = levels.map((level, channel) => 256 * level + lowLevels[channel]);
    }
    const maxLevel = lowBytes ? 65535 : 255;
    const samples = levels.map((level) => level / maxLevel);

    const u = point.x / width;
    const v = 1 - point.y / height;
    const parts = [
      `Texel ${column * stride}, ${row * stride}`,
      `UV ${u.toFixed(3)}, ${v.toFixed(3)}`,
      `RGB ${levels.join(", ")}`,
      describeValue(this.map, samples),
    ];
    if (this.hasMissed(u, v)) parts.push("its ray missed");
    this.readout.textContent = parts.join(" · ");
  }

  hasMissed(u, v) {
    const picture = this.shape?.missed?.picture;
    if (!picture) return false;
    const [, , , alpha] = readPixel(picture, Math.floor(u * picture.width), Math.floor((1 - v) * picture.height));
    return alpha > 0;
  }
}
