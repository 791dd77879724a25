// Loads and decodes the resources that the view of a set names. set_view.py and shape_view.py describe those.

import { decodePicture } from "gpubake/shared/pixels.js";

const MAX_KEPT_PICTURES = 6; // a decoded map of 4096 px takes 64 MB

export class SetLoader {
  /** `fetchResource(key, signal)` gives a promise of a Blob. `signal` is an AbortSignal. */
  constructor(fetchResource) {
    this.fetchResource = fetchResource;
    this.pictures = new Map(); // by key, the latest used last
    this.arrays = new Map(); // by key, those of the latest shape; the next mostly has the same
  }

  /** A decoded picture, or null for a resource that is empty. */
  async loadPicture(key, signal) {
    let picture = this.pictures.get(key);
    if (picture === undefined) {
      const blob = await this.fetchResource(key, signal);
      picture = blob.size > 0 ? await decodePicture(blob) : null;
    }
    this.pictures.delete(key);
    this.pictures.set(key, picture);
    if (this.pictures.size > MAX_KEPT_PICTURES) this.pictures.delete(this.pictures.keys().next().value);
    return picture;
  }

  /** The decoded `highBytes` of a map, and its `lowBytes` or null. */
  async loadMap(map, signal) {
    const highBytes = await this.loadPicture(map.picture, signal);
    if (!highBytes) throw new Error("its file is empty");
    const lowBytes = map.lowBytes ? await this.loadPicture(map.lowBytes, signal) : null;
    return { highBytes, lowBytes };
  }

  /** A `ShapeView` with an array or a picture in the place of each key. Throws with the reason if there is none. */
  async loadShape(key, signal) {
    const view = JSON.parse(await (await this.fetchResource(key, signal)).text());
    if (view.fault) throw new Error(view.fault);

    const arrays = new Map();
    const loadArray = async (arrayKey, ArrayType = Float32Array) => {
      if (!arrayKey) return null;
      const typedKey = `${ArrayType.name} ${arrayKey}`;
      const fetchArray = async () => new ArrayType(await (await this.fetchResource(arrayKey, signal)).arrayBuffer());
      arrays.set(typedKey, this.arrays.get(typedKey) ?? (await fetchArray()));
      return arrays.get(typedKey);
    };

    const { low, high, missed } = view;
    const shape = {
      low: {
        positions: await loadArray(low.positions),
        normals: await loadArray(low.normals),
        tangents: await loadArray(low.tangents),
        uvs: await loadArray(low.uvs),
        isInSet: await loadArray(low.isInSet),
      },
      outline: await loadArray(view.outline),
      cage: await loadArray(view.cage),
      high: high && {
        positions: await loadArray(high.positions),
        normals: await loadArray(high.normals, Int8Array),
        indices: await loadArray(high.indices, Uint32Array),
        triangleCount: high.triangleCount,
      },
      missed: missed && { ...missed, picture: await this.loadPicture(missed.picture, signal) },
    };
    this.arrays = arrays;
    return shape;
  }
}
