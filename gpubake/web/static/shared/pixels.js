// Reads pictures as they are stored, without the browser's colour management.

const onePixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

/** Decodes the bytes of a picture file, away from the page's thread. */
export function decodePicture(blob) {
  return createImageBitmap(blob, { colorSpaceConversion: "none", premultiplyAlpha: "none" });
}

/** The red, green, blue and alpha of one pixel of a picture, each from 0 to 255. */
export function readPixel(picture, x, y) {
  onePixel.clearRect(0, 0, 1, 1);
  onePixel.drawImage(picture, x, y, 1, 1, 0, 0, 1, 1);
  return [...onePixel.getImageData(0, 0, 1, 1).data];
}
