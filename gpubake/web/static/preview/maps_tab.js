// The Mesh maps tab: a thumbnail of every map, or one set in the viewer. Its data is a `MeshMapsTab` of mesh_maps.py.
//
// Its parameters in the address are `set` and `map`, which is a usage.

import { data, fetchResource } from "gpubake/preview/blocks.js";
import { isNamedBy, linkTo, linkWith, notePlace } from "gpubake/shared/address.js";
import { byId, html, pathLabel } from "gpubake/shared/dom.js";
import { asSentence, formatShort } from "gpubake/shared/format.js";
import { SetViewer } from "gpubake/shared/set_viewer.js";

let viewer = null;
let openedCard = null; // gets the focus back when the viewer is left

function makeCard(set, map) {
  const card = html(
    "a",
    { class: "card", href: linkTo("maps", { set: set.name, map: map.usage }) },
    html("img", { src: map.thumbnail, alt: "", loading: "lazy" }),
    html("span", {}, map.usage),
    html("small", {}, map.size.join(" x ")),
    pathLabel("small", map.path),
    html("small", {}, map.scale ? `scale ${formatShort(map.scale)}` : ""),
  );
  card.onclick = () => (openedCard = card);
  return card;
}

export function buildMapsTab() {
  for (const set of data.sets) {
    const notes = html("ul", { class: "warnings" }, ...set.notes.map((note) => html("li", {}, asSentence(note))));
    const cards = html("div", { class: "grid" }, ...set.maps.map((map) => makeCard(set, map)));
    byId("set-list").append(html("h2", {}, set.name), notes, cards);
  }
  viewer = new SetViewer(fetchResource, (usage) => notePlace(linkWith({ map: usage })));
  byId("open-set").append(viewer.element);
  byId("all-sets").href = linkTo("maps");
}

/** Shows the set that the parameters of the address name, or else the list of all. */
export function showMaps(parameters) {
  const set = data.sets.find(({ name }) => isNamedBy(name, parameters.set)) ?? null;
  const wasOpen = !byId("open-set").hidden;
  byId("set-list").hidden = set !== null;
  byId("open-set").hidden = set === null;
  byId("set-name").textContent = set?.name ?? "";
  viewer.show(set, parameters.map);

  if (set && !wasOpen) {
    byId("set-name").focus();
    scrollTo(0, 0);
  } else if (!set && wasOpen) {
    openedCard?.focus();
  }
}
