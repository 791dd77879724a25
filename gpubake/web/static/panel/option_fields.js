// Makes a field of the form for one `BakeOption` of options.py.
//
// A field has its `element`, `read()` and `write(values)`. Values are objects by the names of options, since the field
// of the resolution has two. What a user has mistyped is read as it is, so that the server can say what is allowed.

import { html, optionsOf } from "gpubake/shared/dom.js";

const LABEL_BY_NAME = { samples: "Rays", udim: "UDIM", uv_set: "UV set" };
const USUAL_SIDES = ["256", "512", "1024", "2048", "4096", "8192"];

export function capitalized(name) {
  return name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
}

function numberOrText(text) {
  return text.trim() !== "" && Number.isFinite(Number(text)) ? Number(text) : text;
}

function flagControl({ name }) {
  const input = html("input", { type: "checkbox" });
  return { input, read: () => ({ [name]: input.checked }), write: (values) => (input.checked = values[name]) };
}

function choiceControl({ name, choices }) {
  const input = html("select", {}, ...optionsOf(choices));
  return {
    input,
    read: () => ({ [name]: choices[input.selectedIndex] }),
    write: (values) => (input.value = values[name]),
  };
}

/** A text or a number. If the option has no default, an empty field leaves it out. */
function typedControl({ name, value_type: valueType, default: defaultValue }) {
  // The arrow keys step a number by 1, which suits only whole ones. Others are typed as text, with a point or a comma.
  const input = valueType === "int" ? html("input", { type: "number", min: 0 }) : html("input", { type: "text" });
  const parse = (text) => (valueType === "str" ? text : numberOrText(text.replace(",", ".")));
  return {
    input,
    read: () => (input.value === "" && defaultValue === null ? {} : { [name]: parse(input.value) }),
    write: (values) => (input.value = values[name] ?? ""),
  };
}

function resolutionControl() {
  const input = html("input", { type: "text", list: "usual-sides" });
  return {
    input,
    extra: html("datalist", { id: "usual-sides" }, ...optionsOf(USUAL_SIDES)),
    read() {
      const [width, ...heights] = input.value.toLowerCase().split(/[x×]/);
      const height = heights.length > 0 ? numberOrText(heights.join("x")) : 0;
      return { resolution: numberOrText(width), resolution_y: height === numberOrText(width) ? 0 : height };
    },
    write({ resolution, resolution_y: height }) {
      input.value = height ? `${resolution}x${height}` : resolution;
    },
  };
}

function mapsControl({ usages, alwaysBaked }) {
  const boxes = usages.map((usage) => html("input", { type: "checkbox", value: usage }));
  for (const box of boxes) box.disabled = alwaysBaked.includes(box.value);
  const labels = boxes.map((box) => html("label", {}, box, " ", box.value));
  return {
    input: html("div", { class: "usages", role: "group", "aria-label": "Maps" }, ...labels),
    read: () => ({ maps: boxes.filter((box) => box.checked).map((box) => box.value) }),
    write({ maps }) {
      for (const box of boxes) box.checked = maps.includes(box.value);
    },
  };
}

function makeControl(option, pageData) {
  if (option.name === "maps") return mapsControl(pageData);
  if (option.name === "resolution") return resolutionControl();
  if (option.value_type === "bool") return flagControl(option);
  return option.choices ? choiceControl(option) : typedControl(option);
}

/** `pageData` has the `usages` of all maps, and those that are `alwaysBaked`. */
export function makeField(option, pageData) {
  const { input, extra, read, write } = makeControl(option, pageData);
  const text = (LABEL_BY_NAME[option.name] ?? capitalized(option.name)) + (option.is_setting ? " *" : "");
  input.id = `option-${option.name}`;
  input.setAttribute("aria-describedby", `help-${option.name}`);
  const label = option.name === "maps" ? html("span", {}, text) : html("label", { for: input.id }, text);
  const help = html("small", { id: `help-${option.name}` }, option.help);
  return { option, read, write, element: html("div", { class: "option" }, label, input, help, extra ?? "") };
}
