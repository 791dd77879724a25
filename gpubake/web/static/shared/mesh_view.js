// Shows a set's maps lit on the low mesh, beside the high mesh. One camera looks at both, so they turn together.
//
// A `shape` here is what `loadShape` gives. Its positions are from the high mesh's centre, in diagonals of that mesh.

import * as three from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

import { button, checkbox, hasBrowserModifier, html, optionsOf } from "gpubake/shared/dom.js";
import { formatCount } from "gpubake/shared/format.js";
import { makeMaterials } from "gpubake/shared/mesh_materials.js";

const BACKGROUND_COLOR = "#262a33";
const CAGE_COLOR = "#ffc94c";
const FIELD_OF_VIEW = 30; // in degrees, across the shorter side of a viewport
const FRAMING_MARGIN = 1.15; // the high mesh may be a little larger than the low one
const FIRST_VIEW_DIRECTION = new three.Vector3(0.55, 0.4, 1).normalize();
const LIGHT_TILT = 0.85; // the angle between the light and the line of sight, in radians
const KEY_TURN = Math.PI / 12;
const KEY_PAN_PIXELS = 30;
const KEY_ZOOM = 0.85;
const ANISOTROPY = 8;
const SRGB_GAMMA = 2.2;

const DIRECTION_BY_KEY = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_HELP = "Drag or use the arrow keys to turn, with Shift to move. The wheel, + and - zoom. 0 resets.";

/** Makes a geometry. `attributes` has, by name, the arguments of each `BufferAttribute`. */
function makeGeometry(attributes) {
  const geometry = new three.BufferGeometry();
  for (const [name, parts] of Object.entries(attributes)) {
    geometry.setAttribute(name, new three.BufferAttribute(...parts));
  }
  return geometry;
}

function makeLowGeometry(low) {
  return makeGeometry({
    position: [low.positions, 3],
    normal: [low.normals, 3],
    mikkTangent: [low.tangents, 4],
    uv: [low.uvs, 2],
    isInSet: [low.isInSet, 1],
  });
}

function makeHighGeometry(high) {
  const geometry = makeGeometry({ position: [high.positions, 3] });
  if (high.normals) geometry.setAttribute("normal", new three.BufferAttribute(high.normals, 3, true));
  return geometry.setIndex(new three.BufferAttribute(high.indices, 1));
}

function replaceGeometry(meshes, geometry) {
  meshes[0].geometry.dispose();
  for (const mesh of meshes) mesh.geometry = geometry;
}

export class MeshView {
  /** Throws if the browser has no WebGL 2. */
  constructor() {
    this.shape = null;
    this.showsMissed = true;
    this.textures = new Map(); // by the picture that each was made of
    this.framedPositions = null; // those of the low mesh that the camera was placed for
    this.normalPicture = null;
    this.colorPicture = null;
    this.isDrawPending = false;

    this.canvas = html("canvas", { tabindex: 0, role: "application", "aria-label": `The meshes. ${KEY_HELP}` });
    const context = this.canvas.getContext("webgl2", { antialias: true, preserveDrawingBuffer: true });
    if (!context) throw new Error("this browser has no WebGL 2");
    this.renderer = new three.WebGLRenderer({ canvas: this.canvas, context });
    this.renderer.setClearColor(BACKGROUND_COLOR);
    this.camera = new three.PerspectiveCamera();

    this.buildScenes();
    this.buildElement();
    this.controls = new OrbitControls(this.camera, this.canvas);
    this.controls.addEventListener("change", () => this.redraw());
    this.canvas.onkeydown = (event) => this.followKey(event);
    this.canvas.addEventListener("webglcontextrestored", () => this.redraw());
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  /** Makes a scene for each mesh. Both have the cage, so that it shows where the high mesh sticks out of that. */
  buildScenes() {
    this.materials = makeMaterials();
    const cageMaterial = new three.MeshBasicMaterial({ color: CAGE_COLOR, wireframe: true, transparent: true });
    cageMaterial.opacity = 0.45;
    this.lowMesh = new three.Mesh(undefined, this.materials.low);
    this.highMesh = new three.Mesh(undefined, this.materials.high);
    this.cages = [new three.Mesh(undefined, cageMaterial), new three.Mesh(undefined, cageMaterial)];
    this.scenes = [this.lowMesh, this.highMesh].map((mesh, index) => new three.Scene().add(mesh, this.cages[index]));
  }

  buildElement() {
    const redraw = () => this.redraw();
    this.normalMapBox = checkbox("Normal map", true, redraw);
    this.cageBox = checkbox("Cage", false, redraw);
    this.lightSlider = html("input", { type: "range", min: -180, max: 180, step: 5, value: -40 });
    this.lightSlider.oninput = redraw;
    this.upAxis = html("select", {}, ...optionsOf(["Y", "Z"]));
    this.upAxis.onchange = () => this.resetCamera();

    this.labels = [html("span", { class: "viewport-label" }), html("span", { class: "viewport-label" })];
    const resetButton = button("Reset", () => this.resetCamera());
    const viewTools = html("div", { class: "view-tools", title: KEY_HELP }, resetButton);
    const tools = html(
      "div",
      { class: "row" },
      this.normalMapBox.label,
      this.cageBox.label,
      html("label", {}, "Light ", this.lightSlider),
      html("label", {}, "Up ", this.upAxis),
    );
    const stage = html("div", { class: "stage" }, this.canvas, ...this.labels, viewTools);
    this.element = html("div", { class: "mesh-view" }, stage, tools);
  }

  /** Shows the meshes of a set, or with null nothing. The camera stays where it is unless the low mesh is another. */
  showShape(shape) {
    this.shape = shape;
    if (shape) {
      replaceGeometry([this.lowMesh], makeLowGeometry(shape.low));
      replaceGeometry(this.cages, makeGeometry({ position: [shape.cage ?? new Float32Array(), 3] }));
      const hasNewHighMesh = shape.high && shape.high.positions !== this.highMesh.geometry.attributes.position?.array;
      if (hasNewHighMesh) replaceGeometry([this.highMesh], makeHighGeometry(shape.high));
      this.materials.high.uniforms.isFlat.value = !shape.high?.normals;
      this.cageBox.input.disabled = !shape.cage;

      if (shape.low.positions !== this.framedPositions) this.resetCamera();
      this.framedPositions = shape.low.positions;
    }
    this.describeMeshes();
    this.draw();
  }

  describeMeshes() {
    const { low, high } = this.shape ?? {};
    const [lowLabel, highLabel] = this.labels;
    lowLabel.textContent = low ? `Low: ${formatCount(low.isInSet.length / 3, "triangle")}` : "";
    const simplified = high?.normals ? "" : ", shown simplified";
    highLabel.textContent = high ? `High: ${formatCount(high.triangleCount, "triangle")}${simplified}` : "";
  }

  /** Shades the low mesh by `normalPicture`, and colours it by `colorPicture`. Either may be null. */
  showMaps({ normalPicture, colorPicture, space, green, isColorLinear }) {
    this.normalPicture = normalPicture;
    this.colorPicture = colorPicture;
    const { uniforms } = this.materials.low;
    uniforms.isTangentSpace.value = space === "tangent";
    uniforms.greenSign.value = green === "directx" ? -1 : 1;
    uniforms.colorGamma.value = isColorLinear ? 1 : SRGB_GAMMA;
    this.redraw();
  }

  showMissed(isShown) {
    this.showsMissed = isShown;
    this.redraw();
  }

  /** Stands the meshes upright, and moves the camera to where it sees all of the low one. */
  resetCamera() {
    const tilt = this.upAxis.value === "Z" ? -Math.PI / 2 : 0;
    for (const scene of this.scenes) scene.rotation.x = tilt;
    if (!this.shape) return;

    const { geometry } = this.lowMesh;
    geometry.computeBoundingSphere();
    const { center, radius } = geometry.boundingSphere;
    const distance = (FRAMING_MARGIN * radius) / Math.sin(three.MathUtils.degToRad(FIELD_OF_VIEW / 2));
    this.controls.target.copy(center).applyEuler(this.scenes[0].rotation);
    this.camera.position.copy(this.controls.target).addScaledVector(FIRST_VIEW_DIRECTION, distance);
    Object.assign(this.controls, { minDistance: distance / 100, maxDistance: distance * 10 });
    this.controls.update();
    this.redraw();
  }

  followKey(event) {
    if (hasBrowserModifier(event)) return;
    if (event.key in DIRECTION_BY_KEY) {
      const [x, y] = DIRECTION_BY_KEY[event.key];
      if (event.shiftKey) {
        this.controls.pan(x * KEY_PAN_PIXELS, y * KEY_PAN_PIXELS);
      } else {
        this.controls.rotateLeft(x * KEY_TURN);
        this.controls.rotateUp(y * KEY_TURN);
      }
    } else if (event.key === "+" || event.key === "=") {
      this.controls.dollyIn(KEY_ZOOM);
    } else if (event.key === "-") {
      this.controls.dollyOut(KEY_ZOOM);
    } else if (event.key === "0") {
      this.resetCamera();
    } else {
      return;
    }
    event.preventDefault();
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

  /** Gives the low mesh's material a texture of each picture that is in use, and frees all others. */
  updateTextures() {
    const missedPicture = this.shape.missed?.picture;
    const pictureByUniform = { normalMap: this.normalPicture, colorMap: this.colorPicture, missedMap: missedPicture };
    for (const [picture, texture] of this.textures) {
      if (Object.values(pictureByUniform).includes(picture)) continue;
      texture.dispose();
      this.textures.delete(picture);
    }

    const { uniforms } = this.materials.low;
    for (const [name, picture] of Object.entries(pictureByUniform)) {
      if (picture && !this.textures.has(picture)) {
        const texture = Object.assign(new three.Texture(picture), { anisotropy: ANISOTROPY, needsUpdate: true });
        this.textures.set(picture, texture);
      }
      uniforms[name].value = this.textures.get(picture) ?? null;
    }
    uniforms.hasNormalMap.value = Boolean(this.normalPicture) && this.normalMapBox.input.checked;
    uniforms.hasColorMap.value = Boolean(this.colorPicture);
    uniforms.hasMissedMap.value = Boolean(missedPicture) && this.showsMissed;
  }

  /** The left, top, width and height of each mesh's part of the canvas. They are stacked if that is upright. */
  viewports(width, height) {
    if (!this.shape.high) return [[0, 0, width, height]];
    if (width >= height) return [0, width / 2].map((left) => [left, 0, width / 2, height]);
    return [0, height / 2].map((top) => [0, top, width, height / 2]);
  }

  /** Fits the camera's lens to a viewport, and its depth range to how far it is from the meshes. */
  fitLens(width, height) {
    const { camera } = this;
    const distance = this.controls.getDistance();
    Object.assign(camera, { fov: FIELD_OF_VIEW, aspect: width / height, near: distance / 50, far: 4 * distance + 4 });
    camera.zoom = Math.min(width / height, 1);
    camera.updateProjectionMatrix();
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (width === 0) return;
    const { renderer } = this;
    const size = renderer.getSize(new three.Vector2());
    if (size.x !== width || size.y !== height || renderer.getPixelRatio() !== devicePixelRatio) {
      renderer.setDrawingBufferSize(width, height, devicePixelRatio);
    }
    renderer.setScissorTest(false);
    renderer.clear();
    this.element.toggleAttribute("data-shown", Boolean(this.shape)); // for tests to wait on
    if (!this.shape) return;

    this.updateTextures();
    const lightAngle = three.MathUtils.degToRad(this.lightSlider.valueAsNumber); // clockwise from straight above
    const sideways = Math.sin(LIGHT_TILT);
    this.materials.towardsLight.set(sideways * Math.sin(lightAngle), sideways * Math.cos(lightAngle), Math.cos(LIGHT_TILT));
    for (const cage of this.cages) cage.visible = this.cageBox.input.checked;

    renderer.setScissorTest(true);
    this.viewports(width, height).forEach(([left, top, partWidth, partHeight], index) => {
      const fromBottom = height - top - partHeight;
      renderer.setViewport(left, fromBottom, partWidth, partHeight);
      renderer.setScissor(left, fromBottom, partWidth, partHeight);
      this.fitLens(partWidth, partHeight);
      renderer.render(this.scenes[index], this.camera);
      Object.assign(this.labels[index].style, { left: `${left}px`, top: `${top}px`, maxWidth: `${partWidth}px` });
    });
  }
}
