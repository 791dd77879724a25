// Draws the frames of one sprite. `_encode_drawing` and `_FrameDrawing` in cards.py describe the data.
//
// Coordinates are in the sprite's pixels, from the point at which the game places it. Each frame has a *step*, by which
// the animation moves as it comes to that frame, so a frame is drawn at the sum of the steps so far.

import { readBlock } from "gpubake/preview/blocks.js";
import { readPixel } from "gpubake/shared/pixels.js";

export const COORDINATES_PER_TRIANGLE = 6;

const FALLBACK_DURATION_MS = 1000; // for an animation that states none
const SOURCE_BOX_COLOR = "#9ba3b480";
const MESH_COLOR = "#4cffc0";
const CLEAR_COLOR = "#ffb02e70";
const CUT_COLOR = "#3d6bff50";
const FAINT_COLOR = [255, 32, 160, 255];

/** Loads the drawing of an item of `sprites`. */
export async function loadDrawing(sprite) {
  const block = await readBlock(`sprite-${sprite.index}`);
  const sheet = new Image();
  await new Promise((resolve, reject) => {
    sheet.onload = resolve;
    sheet.onerror = () => reject(new Error("its picture is damaged"));
    sheet.src = block.sheet;
  });
  return new SpriteDrawing(block, sheet);
}

/** One path of all of a frame's triangles. */
function meshPath(frame) {
  const [left, top] = frame.stored;
  const path = new Path2D();
  for (let start = 0; start < frame.corners.length; start += COORDINATES_PER_TRIANGLE) {
    const [ax, ay, bx, by, cx, cy] = frame.corners.slice(start, start + COORDINATES_PER_TRIANGLE);
    path.moveTo(left + ax, top + ay);
    path.lineTo(left + bx, top + by);
    path.lineTo(left + cx, top + cy);
    path.closePath();
  }
  return path;
}

/** The area of a frame's triangles, in pixels. */
export function meshArea({ corners }) {
  let doubledArea = 0;
  for (let start = 0; start < corners.length; start += COORDINATES_PER_TRIANGLE) {
    const [ax, ay, bx, by, cx, cy] = corners.slice(start, start + COORDINATES_PER_TRIANGLE);
    doubledArea += Math.abs((bx - ax) * (cy - ay) - (cx - ax) * (by - ay));
  }
  return doubledArea / 2;
}

class SpriteDrawing {
  constructor(block, sheet) {
    this.stride = block.stride;
    this.alphaThreshold = block.threshold;
    this.durationMs = block.duration || FALLBACK_DURATION_MS;
    this.sheet = sheet;
    this.masks = new Map(); // by frame, as `alphaMasks` makes them

    /** For each direction, its *poses*: each a frame, and the x and y that the steps have taken it to. */
    this.directions = block.directions.map((indices) => {
      let x = 0;
      let y = 0;
      return indices.map((index) => {
        const frame = block.frames[index];
        x += frame.step[0];
        y += frame.step[1];
        return { frame, x, y };
      });
    });
  }

  get frameCount() {
    return this.directions[0].length;
  }

  /** The frame that is due so long after the animation's first one began. */
  frameIndexAt(elapsedMs) {
    return Math.floor((elapsedMs / this.durationMs) * this.frameCount) % this.frameCount;
  }

  /** A frame and its place. Unless it `moves`, the steps are ignored. */
  pose(direction, frameIndex, moves) {
    const pose = this.directions[direction][frameIndex];
    return moves ? pose : { frame: pose.frame, x: 0, y: 0 };
  }

  /** The smallest rectangle round the stored pixels and the sources of all frames of a direction. */
  bounds(direction, moves) {
    const bounds = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
    for (let frameIndex = 0; frameIndex < this.frameCount; frameIndex++) {
      const { frame, x, y } = this.pose(direction, frameIndex, moves);
      for (const [left, top, width, height] of [frame.stored, frame.source]) {
        bounds.left = Math.min(bounds.left, x + left);
        bounds.top = Math.min(bounds.top, y + top);
        bounds.right = Math.max(bounds.right, x + left + width);
        bounds.bottom = Math.max(bounds.bottom, y + top + height);
      }
    }
    return bounds;
  }

  /**
   * Draws a pose on an empty canvas. `scale` is that of the context. `layers` says which of these are drawn too:
   *
   *   wireframe   the triangles, and the box of the source
   *   clear       a tint where the mesh draws, but nothing is visible
   *   cut         a tint where the source is cut away
   *   faint       the pixels there that are not quite clear, and so are lost
   */
  paint(context, { frame, x, y }, scale, layers) {
    context.translate(x, y);
    context.imageSmoothingEnabled = scale * this.stride < 1; // enlarged pixels stay sharp
    const mesh = meshPath(frame);

    if (layers.clear) {
      context.fillStyle = CLEAR_COLOR;
      context.fill(mesh);
      context.globalCompositeOperation = "destination-out";
      context.drawImage(this.alphaMasks(frame).visible, ...frame.picture);
      context.globalCompositeOperation = "source-over";
    }
    context.drawImage(this.sheet, ...frame.sheet, ...frame.picture);
    if (layers.cut || layers.faint) this.paintOutsideMesh(context, frame, mesh, layers);

    if (layers.wireframe) {
      context.lineWidth = 1 / scale;
      context.lineJoin = "round";
      context.strokeStyle = SOURCE_BOX_COLOR;
      context.strokeRect(...frame.source);
      context.strokeStyle = MESH_COLOR;
      context.stroke(mesh);
    }
  }

  paintOutsideMesh(context, frame, mesh, layers) {
    const sourceLessMesh = new Path2D(mesh);
    sourceLessMesh.rect(...frame.source);
    context.save();
    context.clip(sourceLessMesh, "evenodd");
    if (layers.cut) {
      context.fillStyle = CUT_COLOR;
      context.fillRect(...frame.source);
    }
    if (layers.faint) context.drawImage(this.alphaMasks(frame).faint, ...frame.picture);
    context.restore();
  }

  /** Two pictures of a frame: one is opaque at its `visible` pixels, and one at the `faint` ones below the threshold. */
  alphaMasks(frame) {
    if (!this.masks.has(frame)) {
      const [, , width, height] = frame.sheet;
      const makeContext = () => new OffscreenCanvas(width, height).getContext("2d");
      const visibleContext = makeContext();
      visibleContext.drawImage(this.sheet, ...frame.sheet, 0, 0, width, height);
      const visible = visibleContext.getImageData(0, 0, width, height);
      const faint = new ImageData(width, height);
      for (let start = 0; start < visible.data.length; start += 4) {
        const alpha = visible.data[start + 3];
        const isVisible = alpha > this.alphaThreshold;
        visible.data[start + 3] = isVisible ? 255 : 0;
        if (alpha > 0 && !isVisible) faint.data.set(FAINT_COLOR, start);
      }

      const faintContext = makeContext();
      visibleContext.putImageData(visible, 0, 0);
      faintContext.putImageData(faint, 0, 0);
      this.masks.set(frame, { visible: visibleContext.canvas, faint: faintContext.canvas });
    }
    return this.masks.get(frame);
  }

  /** What a pose has at a point: the pixel's `x` and `y` in the source, its `alpha`, and whether it `isDrawn`. */
  inspect({ frame, x, y }, point) {
    const column = Math.floor(point.x - x);
    const row = Math.floor(point.y - y);
    const contains = ([left, top, width, height]) =>
      column >= left && row >= top && column < left + width && row < top + height;
    if (!contains(frame.source) && !contains(frame.stored)) return null;

    let alpha = 0;
    if (contains(frame.picture)) {
      const sheetX = frame.sheet[0] + Math.floor((column - frame.picture[0]) / this.stride);
      const sheetY = frame.sheet[1] + Math.floor((row - frame.picture[1]) / this.stride);
      [, , , alpha] = readPixel(this.sheet, sheetX, sheetY);
    }
    const isDrawn = new OffscreenCanvas(1, 1).getContext("2d").isPointInPath(meshPath(frame), column + 0.5, row + 0.5);
    return { x: column - frame.source[0], y: row - frame.source[1], alpha, isDrawn };
  }
}
