// The Atlas tab: one page of an atlas at a time, with its meshes. Its data is the `AtlasPageView`s of atlas_tab.py.
//
// Its parameter in the address is `page`, the name of a PNG.

import { data, fetchResource } from "gpubake/preview/blocks.js";
import { goWith } from "gpubake/shared/address.js";
import { byId, optionsOf } from "gpubake/shared/dom.js";
import { formatCount, formatPercent } from "gpubake/shared/format.js";
import { decodePicture } from "gpubake/shared/pixels.js";
import { ZoomView } from "gpubake/shared/zoom_view.js";

const MESH_COLOR = "#4cc9a0";
const RECTANGLE_COLOR = "#ffc94c";
const FOUND_COLOR = "#ff20a0";
const FOUND_FILL = "#ff20a060";
const MAX_NAMES_SHOWN = 8;

let view = null;
let page = null;
let image = null; // null until the page's PNG is decoded
let paths = null; // the outlines of the page's `meshes` and `rectangles`, and of the meshes that were `found`

/** A picture's triangles, each as the x and y of its three corners. */
function* trianglesOf({ corners }) {
  for (let first = 0; first < corners.length; first += 6) yield corners.slice(first, first + 6);
}

/** Twice the area of a triangle. It is negative if the corners run anticlockwise on the screen. */
function doubledArea(ax, ay, bx, by, cx, cy) {
  return (bx - ax) * (cy - ay) - (by - ay) * (cx - ax);
}

function meshPath(pictures) {
  const path = new Path2D();
  for (const [ax, ay, bx, by, cx, cy] of pictures.flatMap((picture) => [...trianglesOf(picture)])) {
    path.moveTo(ax, ay);
    path.lineTo(bx, by);
    path.lineTo(cx, cy);
    path.lineTo(ax, ay); // `closePath` takes Chromium a time that grows with the path
  }
  return path;
}

function isInMesh(picture, { x, y }) {
  const [left, top, width, height] = picture.box;
  if (x < left || y < top || x > left + width || y > top + height) return false;
  return [...trianglesOf(picture)].some(
    ([ax, ay, bx, by, cx, cy]) =>
      Math.min(doubledArea(ax, ay, bx, by, x, y), doubledArea(bx, by, cx, cy, x, y), doubledArea(cx, cy, ax, ay, x, y)) >= 0,
  );
}

function paint(context, scale) {
  context.imageSmoothingEnabled = scale < 1;
  if (image) context.drawImage(image, 0, 0);
  context.lineWidth = 1 / scale;
  context.lineJoin = "bevel";
  const stroke = (path, color) => {
    context.strokeStyle = color;
    context.stroke(path);
  };
  if (byId("atlas-rectangles").checked) stroke(paths.rectangles, RECTANGLE_COLOR);
  if (byId("atlas-meshes").checked) stroke(paths.meshes, MESH_COLOR);
  context.fillStyle = FOUND_FILL;
  context.fill(paths.found);
  stroke(paths.found, FOUND_COLOR);
  context.strokeStyle = "black";
  context.strokeRect(0, 0, ...page.size);
}

/** Says which frames the mesh under the probe draws. */
function describeProbe(point) {
  const picture = point && page.pictures.find((candidate) => isInMesh(candidate, point));
  if (!picture) {
    byId("atlas-frame").textContent = "";
    return;
  }
  const [x, y, width, height] = picture.box;
  const hiddenCount = picture.names.length - MAX_NAMES_SHOWN;
  const names = picture.names.slice(0, MAX_NAMES_SHOWN).join(", ") + (hiddenCount > 0 ? ` and ${hiddenCount} more` : "");
  const triangles = formatCount(picture.corners.length / 6, "triangle");
  byId("atlas-frame").textContent = `${names}: ${width} x ${height} at ${x}, ${y}; ${triangles}`;
}

function describePage() {
  const triangles = page.pictures.flatMap((picture) => [...trianglesOf(picture)]);
  const meshArea = triangles.reduce((sum, corners) => sum + doubledArea(...corners) / 2, 0);
  const frameCount = page.pictures.reduce((sum, picture) => sum + picture.names.length, 0);
  const [width, height] = page.size;
  byId("atlas-facts").textContent =
    `${width} x ${height}; ${formatCount(frameCount, "frame")}; ${formatCount(triangles.length, "triangle")}, ` +
    `which cover ${formatPercent(meshArea / (width * height))} of the page`;
}

/** Marks the frames whose names have the filter's text, and says in the list of pages how many each has. */
function applyFilter() {
  const text = byId("atlas-filter").value.toLowerCase();
  const foundOn = ({ pictures }) =>
    text ? pictures.filter(({ names }) => names.some((name) => name.toLowerCase().includes(text))) : [];
  data.atlas.forEach((listed, index) => {
    const count = foundOn(listed).length;
    byId("atlas-page").options[index].textContent = count ? `${listed.name} (${count} found)` : listed.name;
  });
  paths.found = meshPath(foundOn(page));
  view.redraw();
}

export function buildAtlasTab() {
  view = new ZoomView({ label: "A page of the atlas", paint, onProbe: describeProbe });
  byId("atlas-view").append(view.element);
  byId("atlas-page").append(...optionsOf(data.atlas.map(({ name }) => name)));
  byId("atlas-page").onchange = (event) => goWith({ page: event.target.value });
  byId("atlas-filter").oninput = applyFilter;
  byId("atlas-meshes").onchange = () => view.redraw();
  byId("atlas-rectangles").onchange = () => view.redraw();
  byId("atlas-controls").onsubmit = (event) => event.preventDefault();
}

/** Shows the page that the parameters of the address name, or else the first. */
export async function showAtlas(parameters) {
  const chosen = data.atlas.find(({ name }) => name === parameters.page) ?? data.atlas[0];
  if (chosen === page) return;
  page = chosen;
  image?.close();
  image = null;
  paths = { meshes: meshPath(page.pictures), rectangles: new Path2D(), found: null };
  for (const { box } of page.pictures) paths.rectangles.rect(...box);
  byId("atlas-page").value = page.name;
  delete byId("atlas-view").dataset.shown;
  describePage();
  applyFilter();
  view.show({ left: 0, top: 0, right: page.size[0], bottom: page.size[1] });

  try {
    const decoded = await decodePicture(await fetchResource(chosen.name));
    if (chosen !== page) return; // another was chosen meanwhile
    image = decoded;
    byId("atlas-view").dataset.shown = chosen.name;
    view.redraw();
  } catch (error) {
    byId("atlas-facts").textContent = `${chosen.name} cannot be shown: ${error.message}`;
  }
}
