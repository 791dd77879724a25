// Loads an atlas with PixiJS or Phaser, and draws each frame with it. Both functions give, by name, the frame's width,
// height and premultiplied RGBA in Base64, and for each animation the names of the frames that the engine has found.

function readBack(gl, width, height) {
  const bytes = new Uint8Array(4 * width * height);
  gl.readPixels(0, gl.drawingBufferHeight - height, width, height, gl.RGBA, gl.UNSIGNED_BYTE, bytes);
  return [width, height, bytes.toBase64()];
}

window.drawWithPixi = async ({ side, asMeshes, pageCount }) => {
  const renderer = await PIXI.autoDetectRenderer({ preference: "webgl", width: side, height: side, backgroundAlpha: 0 });
  const first = await PIXI.Assets.load("atlas-0.json");
  const drawn = { frames: {}, animations: {} };
  if (first.linkedSheets.length !== pageCount - 1) throw new Error("the first page has not brought the others");
  await PIXI.Assets.load(Array.from({ length: pageCount }, (_, page) => `atlas-${page}.json`)); // as some games do
  for (const sheet of [first, ...first.linkedSheets]) {
    const page = new PIXI.Texture({ source: sheet.textureSource });
    for (const [name, texture] of Object.entries(sheet.textures)) {
      const { vertices, verticesUV, triangles } = sheet.data.frames[name];
      const shown = asMeshes
        ? new PIXI.MeshSimple({
            texture: page,
            vertices: new Float32Array(vertices.flat()),
            uvs: new Float32Array(verticesUV.flatMap(([x, y]) => [x / page.width, y / page.height])),
            indices: new Uint32Array(triangles.flat()),
          })
        : new PIXI.Sprite({ texture, anchor: 0 });
      renderer.render(shown);
      drawn.frames[name] = readBack(renderer.gl, texture.width, texture.height);
    }
    for (const [name, textures] of Object.entries(sheet.animations)) {
      drawn.animations[name] = textures.map((texture) => texture?.label);
    }
  }
  return drawn;
};

window.drawWithPhaser = async ({ side, pageCount }) => {
  const keys = Array.from({ length: pageCount }, (_, page) => `atlas-${page}`);
  const scene = await new Promise((resolve) => {
    function preload() {
      for (const key of keys) this.load.atlas(key, `${key}.png`, `${key}.json`);
    }
    function create() {
      resolve(this);
    }
    new Phaser.Game({ type: Phaser.WEBGL, width: side, height: side, transparent: true, scene: { preload, create } });
  });
  await new Promise((resolve) => scene.game.events.once("postrender", resolve));
  scene.game.loop.stop();

  const drawn = { frames: {}, animations: {} };
  for (const key of keys) {
    const texture = scene.textures.get(key);
    for (const name of texture.getFrameNames()) {
      const image = scene.add.image(0, 0, key, name).setOrigin(0);
      scene.game.step(0, 0);
      drawn.frames[name] = readBack(scene.game.renderer.gl, image.width, image.height);
      image.destroy();
    }
    for (const [name, frames] of Object.entries(texture.customData.animations)) {
      const animation = scene.anims.create({ key: name, frames: frames.map((frame) => ({ key, frame })) });
      drawn.animations[name] = animation.frames.map(({ frame }) => frame.name);
    }
  }
  return drawn;
};
