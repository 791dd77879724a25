// The form with the meshes and the options of a bake.
//
// A *recipe* is its content as the JSON object of `recipe_fields` in stored_recipe.py. Its `settings` are the project's
// own. A setting that the user has not changed follows the saved one, which the command line may change at any time.

import { capitalized, makeField } from "gpubake/panel/option_fields.js";
import { byId, html, optionsOf } from "gpubake/shared/dom.js";
import { formatWhole } from "gpubake/shared/format.js";

// In a narrow window the maps come below the form, so that starts short.
const OPEN_GROUPS = matchMedia("(min-width: 900px)").matches ? ["projection", "maps", "occlusion"] : ["projection"];

/** Whether `values` has all that `wanted` has. */
function agreesWith(values, wanted) {
  return Object.entries(wanted).every(([name, value]) => JSON.stringify(values[name]) === JSON.stringify(value));
}

export class RecipeForm {
  /** `onChange()` is called when the user has changed anything, and `onModelChosen(path)` before that for the low mesh. */
  constructor(pageData, { onChange, onModelChosen }) {
    this.models = []; // the paths to choose from
    this.savedSettings = null;
    this.fields = pageData.options.map((option) => makeField(option, pageData));
    this.settingFields = this.fields.filter(({ option }) => option.is_setting);
    this.bakeFields = this.fields.filter(({ option }) => !option.is_setting);

    for (const [group, fields] of Map.groupBy(this.fields, ({ option }) => option.group)) {
      const summary = html("summary", {}, capitalized(group));
      const elements = fields.map((field) => field.element);
      byId("recipe").append(html("details", { open: OPEN_GROUPS.includes(group) }, summary, ...elements));
    }
    const defaults = Object.fromEntries(pageData.options.map((option) => [option.name, option.default]));
    this.write({ settings: defaults });

    byId("recipe").onsubmit = (event) => event.preventDefault();
    byId("recipe").oninput = ({ target }) => {
      if (target === byId("low")) onModelChosen(target.value);
      if (byId("high-meshes").contains(target)) this.offerAnotherHighMesh();
      this.markUnsavedSettings();
      onChange();
    };
  }

  // ---- The whole recipe

  get low() {
    return byId("low").value;
  }

  read() {
    const recipe = Object.assign({ low: this.low }, ...this.bakeFields.map((field) => field.read()));
    recipe.high = [...byId("high-meshes").querySelectorAll("select")].map((select) => select.value).filter(Boolean);
    recipe.meshes = [...byId("meshes").selectedOptions].map((option) => option.value);
    if (byId("cage").value) recipe.cage = byId("cage").value;
    return { ...recipe, settings: this.readSettings() };
  }

  readSettings() {
    return Object.assign({}, ...this.settingFields.map((field) => field.read()));
  }

  /** Whether the form holds this very recipe. */
  holds({ settings, ...recipe }) {
    const defaults = Object.fromEntries(this.bakeFields.map(({ option }) => [option.name, option.default ?? undefined]));
    const whole = { high: [], meshes: [], cage: undefined, ...defaults, ...recipe };
    return agreesWith(this.read(), whole) && agreesWith(this.readSettings(), settings);
  }

  /** Fills in a recipe. An option that it lacks gets its default, but without `settings` those stay as they are. */
  write(recipe) {
    this.fillFileChoice(byId("low"), "Choose a model", recipe.low);
    this.fillFileChoice(byId("cage"), "Automatic", recipe.cage);
    byId("high-meshes").replaceChildren(...(recipe.high ?? []).map((path, index) => this.makeHighChoice(index, path)));
    this.offerAnotherHighMesh();
    this.listMeshes(recipe.meshes ?? [], recipe.meshes ?? []);

    for (const { option, write } of this.bakeFields) write({ [option.name]: option.default, ...recipe });
    if (recipe.settings) {
      for (const field of this.settingFields) field.write(recipe.settings);
    }
    this.markUnsavedSettings();
  }

  // ---- Settings

  /** Takes note of the project's saved settings. Returns whether that has changed the form. */
  followSavedSettings(saved) {
    const following = this.settingFields.filter((field) => !this.isUnsaved(field) && !agreesWith(saved, field.read()));
    for (const field of following) field.write(saved);
    this.savedSettings = saved;
    this.markUnsavedSettings();
    return following.length > 0;
  }

  isUnsaved(field) {
    return this.savedSettings !== null && !agreesWith(this.savedSettings, field.read());
  }

  markUnsavedSettings() {
    for (const field of this.settingFields) {
      field.element.classList.toggle("unsaved", this.isUnsaved(field));
      field.element.title = this.isUnsaved(field) ? "This differs from the saved setting." : "";
    }
  }

  // ---- Files and meshes

  /** Offers the models of a `ProjectListing`, and keeps what is chosen. */
  listModels({ models, isCutShort }) {
    let note = "";
    if (models.length === 0) note = "The project has no model yet. Put an OBJ, FBX, glTF, GLB or PLY file into it.";
    if (isCutShort) note = `Only ${formatWhole(models.length)} of the project's models are listed.`;
    byId("files-note").textContent = note;
    if (models.join("\n") === this.models.join("\n")) return;

    this.models = models;
    for (const select of byId("files").querySelectorAll("select:not([multiple])")) {
      this.fillFileChoice(select, select.options[0].text, select.value);
    }
  }

  /** Fills a list of files. `chosenPath` is offered even if the project has no such file, so that a bake says why. */
  fillFileChoice(select, emptyText, chosenPath = "") {
    const isListed = chosenPath === "" || this.models.includes(chosenPath);
    const paths = isListed ? this.models : [chosenPath, ...this.models];
    select.replaceChildren(html("option", { value: "" }, emptyText), ...optionsOf(paths));
    select.value = chosenPath;
  }

  makeHighChoice(index, path) {
    const select = html("select", { id: `high-${index}` });
    this.fillFileChoice(select, index === 0 ? "None: bake the low mesh itself" : "None", path);
    return html("label", { class: "wide" }, index === 0 ? "High mesh " : "Another high mesh ", select);
  }

  /** Makes sure that the last list of high meshes is an empty one. */
  offerAnotherHighMesh() {
    const selects = [...byId("high-meshes").querySelectorAll("select")];
    if (selects.at(-1)?.value !== "") byId("high-meshes").append(this.makeHighChoice(selects.length));
  }

  /** Offers the low meshes of the model, unless it has only one. */
  listMeshes(names, chosenNames = this.read().meshes) {
    const select = byId("meshes");
    const sortedNames = names.toSorted();
    if ([...select.options].map((option) => option.value).join("\n") !== sortedNames.join("\n")) {
      select.replaceChildren(...optionsOf(sortedNames));
    }
    for (const option of select.options) option.selected = chosenNames.includes(option.value);
    select.parentElement.hidden = names.length < 2 && chosenNames.length === 0;
  }
}
