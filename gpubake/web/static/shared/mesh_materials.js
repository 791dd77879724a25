// The materials of the 3D view. The low and the high mesh share one way of lighting, so that they can be compared.

import { DoubleSide, ShaderMaterial, Vector3 } from "three";

const LIGHTING = /* glsl */ `
  uniform vec3 towardsLight; // in view space
  const vec3 CLAY = vec3(0.55);

  // The colour on the screen of a surface with this colour in linear light, and this normal in view space.
  vec4 lit(vec3 albedo, vec3 normal, vec3 viewPosition) {
    vec3 halfway = normalize(towardsLight - normalize(viewPosition));
    float diffuse = max(dot(normal, towardsLight), 0.0);
    float ambient = 0.10 + 0.07 * normal.y + 0.08 * max(normal.z, 0.0);
    float highlight = 0.12 * pow(max(dot(normal, halfway), 0.0), 40.0);
    return vec4(pow(albedo * (ambient + 0.95 * diffuse) + highlight * diffuse, vec3(1.0 / 2.2)), 1.0);
  }
`;

const LOW_VERTEX_SHADER = /* glsl */ `
  attribute vec4 mikkTangent;
  attribute float isInSet;
  varying vec3 vNormal;
  varying vec4 vTangent;
  varying vec2 vUv;
  varying float vIsInSet;
  varying vec3 vViewPosition;

  void main() {
    vNormal = normal;
    vTangent = mikkTangent;
    vUv = uv;
    vIsInSet = isInSet;
    vViewPosition = (modelViewMatrix * vec4(position, 1.0)).xyz;
    gl_Position = projectionMatrix * vec4(vViewPosition, 1.0);
  }
`;

// The baker's tangent space is MikkTSpace's: the interpolated normal and tangent are not brought back to unit length,
// and the bitangent is made for each pixel.
const LOW_FRAGMENT_SHADER = /* glsl */ `
  ${LIGHTING}
  uniform mat3 normalMatrix;
  uniform sampler2D normalMap;
  uniform sampler2D colorMap;
  uniform sampler2D missedMap;
  uniform bool hasNormalMap;
  uniform bool hasColorMap;
  uniform bool hasMissedMap;
  uniform bool isTangentSpace;
  uniform float greenSign;
  uniform float colorGamma;
  varying vec3 vNormal;
  varying vec4 vTangent;
  varying vec2 vUv;
  varying float vIsInSet;
  varying vec3 vViewPosition;

  const float TILE_MARGIN = 0.001;
  const vec3 WITHOUT_MAPS = vec3(0.12);

  void main() {
    vec2 place = vec2(vUv.x, 1.0 - vUv.y); // a picture starts with its top row
    vec3 stored = 2.0 * texture2D(normalMap, place).rgb - 1.0;
    vec3 color = pow(texture2D(colorMap, place).rgb, vec3(colorGamma));
    vec4 missed = texture2D(missedMap, place);
    bool hasMaps = vIsInSet > 0.5 && all(lessThan(abs(vUv - 0.5), vec2(0.5 + TILE_MARGIN)));

    vec3 normal = vNormal;
    if (hasMaps && hasNormalMap) {
      vec3 bitangent = vTangent.w * cross(vNormal, vTangent.xyz);
      vec3 fromTangentSpace = stored.x * vTangent.xyz + greenSign * stored.y * bitangent + stored.z * vNormal;
      normal = isTangentSpace ? fromTangentSpace : stored;
    }
    normal = normalize(normalMatrix * normal) * (gl_FrontFacing ? 1.0 : -1.0);

    vec3 albedo = hasColorMap ? 0.8 * color : CLAY; // so that white still shows its shading
    gl_FragColor = lit(hasMaps ? albedo : WITHOUT_MAPS, normal, vViewPosition);
    if (hasMaps && hasMissedMap) gl_FragColor.rgb = gl_FragColor.rgb * (1.0 - missed.a) + missed.rgb;
  }
`;

const HIGH_VERTEX_SHADER = /* glsl */ `
  varying vec3 vNormal;
  varying vec3 vViewPosition;

  void main() {
    vNormal = normalMatrix * normal;
    vViewPosition = (modelViewMatrix * vec4(position, 1.0)).xyz;
    gl_Position = projectionMatrix * vec4(vViewPosition, 1.0);
  }
`;

const HIGH_FRAGMENT_SHADER = /* glsl */ `
  ${LIGHTING}
  uniform bool isFlat;
  varying vec3 vNormal;
  varying vec3 vViewPosition;

  void main() {
    vec3 faceNormal = cross(dFdx(vViewPosition), dFdy(vViewPosition));
    vec3 normal = isFlat ? faceNormal : vNormal * (gl_FrontFacing ? 1.0 : -1.0);
    gl_FragColor = lit(CLAY, normalize(normal), vViewPosition);
  }
`;

function makeMaterial(vertexShader, fragmentShader, valuesByUniform) {
  const uniforms = Object.fromEntries(Object.entries(valuesByUniform).map(([name, value]) => [name, { value }]));
  return new ShaderMaterial({ vertexShader, fragmentShader, uniforms, side: DoubleSide });
}

/** Makes the `low` and the `high` material, and the vector `towardsLight` that both read. */
export function makeMaterials() {
  const towardsLight = new Vector3();
  const low = makeMaterial(LOW_VERTEX_SHADER, LOW_FRAGMENT_SHADER, {
    towardsLight,
    normalMap: null,
    colorMap: null,
    missedMap: null,
    hasNormalMap: false,
    hasColorMap: false,
    hasMissedMap: false,
    isTangentSpace: true,
    greenSign: 1,
    colorGamma: 2.2,
  });
  const high = makeMaterial(HIGH_VERTEX_SHADER, HIGH_FRAGMENT_SHADER, { towardsLight, isFlat: false });
  return { low, high, towardsLight };
}
