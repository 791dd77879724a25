// The data of the preview, which viewer/page.py has put into the page as blocks of JSON.
//
// The block "data" has the figures of all tabs; `_PageData` describes it. The blocks with pixels and meshes follow
// the scripts, so they may not have arrived yet.

import { byId } from "gpubake/shared/dom.js";

const ARRIVAL_CHECK_MS = 30;

export const data = JSON.parse(byId("data").textContent);

/** Every sprite's figures, as in `SpriteFigures` of cards.py. `index` is the number of the block with its drawing. */
export const sprites = data.sprites.map((figures, index) => {
  const [name, frameCount, sourcePixels, drawnPixels, visiblePixels, triangleCount] = figures;
  const clearPixels = drawnPixels - visiblePixels; // drawn, though there is nothing to see
  return { index, name, frameCount, sourcePixels, drawnPixels, clearPixels, triangleCount };
});

/** The content of a block, once all of it has arrived. Throws if the page ends before that. */
export async function readBlock(id) {
  // A block is whole once something follows it.
  while (!byId(id)?.nextSibling) {
    if (document.readyState !== "loading") throw new Error("the page is cut short; make it again");
    await new Promise((resolve) => setTimeout(resolve, ARRIVAL_CHECK_MS));
  }
  return JSON.parse(byId(id).textContent);
}

/** The bytes of a picture or an array of the mesh maps, or of an atlas's page, as a Blob. */
export async function fetchResource(key) {
  const characters = atob(await readBlock(`resource-${key}`));
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return new Blob([bytes]);
}
