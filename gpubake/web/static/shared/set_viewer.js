// Shows one set of mesh maps: a choice of map, that map flat, and that map on the mesh. The preview and the panel both
// use it. A `set` here is a `SetView` of set_view.py.

import { checkbox, html, showLines } from "gpubake/shared/dom.js";
import { asSentence, formatCount } from "gpubake/shared/format.js";
import { MapView } from "gpubake/shared/map_view.js";
import { SetLoader } from "gpubake/shared/set_loader.js";

const SHADING_USAGES = ["normal", "bent"]; // on the mesh, these turn the light, and all others are its colour

export class SetViewer {
  /** `fetchResource` is as for `SetLoader`. `onUsageChosen(usage)` is called when the user picks a map. */
  constructor(fetchResource, onUsageChosen) {
    this.loader = new SetLoader(fetchResource);
    this.onUsageChosen = onUsageChosen;
    this.set = null;
    this.mapLoading = new AbortController();
    this.shapeLoading = new AbortController();

    this.mapView = new MapView();
    this.meshView = null; // made when the first mesh is shown, since three.js takes a moment to start
    this.meshMaps = null; // the argument for its `showMaps`

    this.notes = html("ul", { class: "warnings" });
    this.choices = html("div", { class: "map-choices", role: "radiogroup", "aria-label": "Map" });
    this.missedBox = checkbox("Mark missed rays", true, () => this.updateMissed());
    this.missedBox.label.classList.add("missed-key");
    this.missedCount = html("span", { class: "caption missed-count" });
    this.mapMessage = html("p", { class: "error", role: "alert" });
    this.meshMessage = html("p", { class: "caption mesh-message", role: "status" });
    this.meshColumn = html("div", {}, this.meshMessage);
    this.element = html(
      "div",
      { class: "set-viewer", hidden: true },
      html("div", { class: "row" }, this.choices, html("span", {}, this.missedBox.label, " ", this.missedCount)),
      this.mapMessage,
      html("div", { class: "viewers" }, this.mapView.element, this.meshColumn),
      this.notes,
    );
  }

  /**
   * Shows a set, with the map of `usage` if it has that. With null, it shows nothing. What is on screen goes at once,
   * so that it cannot be taken for the new set, unless `isUpdate` says that this is the same set, baked again.
   */
  show(set, usage, isUpdate = false) {
    const isNew = set !== this.set;
    this.set = set;
    this.element.hidden = !set;
    if (isNew) {
      this.mapLoading.abort();
      this.shapeLoading.abort();
      if (!isUpdate) this.clear();
    }
    if (!set) return;

    const map = set.maps.find((candidate) => candidate.usage === usage) ?? set.maps[0];
    this.listChoices(map);
    showLines(this.notes, set.notes.map(asSentence));
    this.loadMap(map);
    if (isNew) this.loadShape(isUpdate);
  }

  clear() {
    this.meshMaps = null;
    this.mapView.clear();
    this.showShape(null);
  }

  /** Brings the radio buttons up to date. They are made anew only if the maps differ, so that the focus stays. */
  listChoices(chosenMap) {
    const usages = this.set.maps.map((map) => map.usage);
    const inputs = () => [...this.choices.querySelectorAll("input")];
    if (inputs().map((input) => input.value).join() !== usages.join()) {
      this.choices.replaceChildren(...usages.map((usage) => this.makeChoice(usage)));
    }
    for (const input of inputs()) input.checked = input.value === chosenMap.usage;
  }

  makeChoice(usage) {
    const input = html("input", { type: "radio", name: "shown-map", value: usage });
    input.onchange = () => {
      this.show(this.set, usage);
      this.onUsageChosen(usage);
    };
    return html("label", {}, input, html("span", {}, usage));
  }

  async loadMap(map) {
    this.mapLoading.abort();
    this.mapLoading = new AbortController();
    const { signal } = this.mapLoading;
    const { set } = this;
    let loadingMap = map;
    try {
      const pictures = await this.loader.loadMap(map, signal);
      if (signal.aborted) return;
      this.mapMessage.textContent = "";
      this.mapView.showMap(map, pictures);

      const isShading = SHADING_USAGES.includes(map.usage);
      loadingMap = isShading ? map : set.maps.find(({ usage }) => usage === "normal");
      const normalPicture = loadingMap ? await this.loader.loadPicture(loadingMap.picture, signal) : null;
      if (signal.aborted) return;
      this.meshMaps = {
        normalPicture,
        colorPicture: isShading ? null : pictures.highBytes,
        space: set.space,
        green: set.green,
        isColorLinear: map.usage === "color" && set.isLinear,
      };
    } catch (error) {
      if (signal.aborted) return;
      if (loadingMap === map) this.mapView.clear();
      this.mapMessage.textContent = asSentence(`The ${loadingMap.usage} map cannot be shown: ${error.message}`);
      this.meshMaps = null;
    }
    this.meshView?.showMaps(this.meshMaps ?? {});
  }

  async loadShape(isUpdate) {
    this.shapeLoading = new AbortController();
    const { signal } = this.shapeLoading;
    if (!isUpdate) this.meshMessage.textContent = "Reading the meshes…";
    try {
      const shape = await this.loader.loadShape(this.set.shape, signal);
      const meshViewFault = await this.makeMeshView();
      if (signal.aborted) return;
      this.meshMessage.textContent = meshViewFault;
      this.showShape(shape);
    } catch (error) {
      if (signal.aborted) return;
      this.meshMessage.textContent = asSentence(error.message);
      this.showShape(null);
    }
  }

  /** Makes the 3D view, unless it is there. Returns why that is not possible, or an empty text. */
  async makeMeshView() {
    const { MeshView } = await import("gpubake/shared/mesh_view.js");
    try {
      this.meshView ??= new MeshView();
    } catch (error) {
      return `The meshes cannot be shown: ${error.message}.`;
    }
    if (!this.meshView.element.isConnected) this.meshColumn.append(this.meshView.element);
    return "";
  }

  showShape(shape) {
    const missed = shape?.missed;
    this.missedBox.input.disabled = !missed;
    this.missedCount.textContent = missed ? `${formatCount(missed.count, "texel")} of ${missed.size.join(" x ")}` : "";
    this.mapView.showShape(shape);
    if (this.meshView) {
      this.meshView.element.hidden = !shape;
      this.meshView.showMaps(this.meshMaps ?? {});
      this.meshView.showShape(shape);
    }
    this.updateMissed();
  }

  updateMissed() {
    const isShown = this.missedBox.input.checked;
    this.mapView.showMissed(isShown);
    this.meshView?.showMissed(isShown);
  }
}
