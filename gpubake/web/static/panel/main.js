// Starts the mesh-map panel, and decides what its viewer shows: a quick bake of the form, or a set of the project.
//
// The address is `#/quick` or `#/baked`, with the parameters `set` and `map`. The form is kept in the tab's session
// storage, so Reload loses nothing.

import { BakeControls } from "gpubake/panel/bake_controls.js";
import { showLastBake } from "gpubake/panel/last_bake.js";
import { RecipeForm } from "gpubake/panel/recipe_form.js";
import { fetchResource, get, post, token } from "gpubake/panel/requests.js";
import { currentPlace, followAddress, isNamedBy, linkTo, linkWith, notePlace } from "gpubake/shared/address.js";
import { byId, html } from "gpubake/shared/dom.js";
import { asSentence } from "gpubake/shared/format.js";
import { SetViewer } from "gpubake/shared/set_viewer.js";

const TYPING_PAUSE_MS = 100; // a quick bake waits this long for the next key
const SLOW_BAKE_MS = 3000;
const STORAGE_KEY = `form of ${token}`;

const pageData = JSON.parse(byId("data").textContent);
const form = new RecipeForm(pageData, { onChange: followForm, onModelChosen: recallRecipe });
const controls = new BakeControls(form, { onSavedSettings: followSavedSettings, onBaked: showNewBake });
const viewer = new SetViewer(fetchResource, (usage) => notePlace(linkWith({ map: usage })));

let storedSets = []; // the `SetSummary` of each set in the project
let quickSetNames = []; // the sets that the form's recipe gave the last time
let shownSubject = null; // tells whether the next view is of the same mesh and set as that in the viewer
let viewLoading = new AbortController();
let typingTimer = 0;

// ---- The form

function followForm() {
  controls.withdrawPermission();
  keepForm();
  const { view, parameters } = currentPlace();
  if (view !== "quick") notePlace(linkTo("quick", parameters));
  clearTimeout(typingTimer);
  typingTimer = setTimeout(showCurrentPlace, TYPING_PAUSE_MS);
}

function followSavedSettings(settings) {
  const hasChangedForm = form.followSavedSettings(settings);
  if (hasChangedForm && shownSubject !== null && currentPlace().view === "quick") showCurrentPlace();
}

/** Fills the form with a model, and with the high meshes and options that it was last baked with. */
function recallRecipe(low) {
  const recipe = storedSets.find((set) => set.recipe?.low === low)?.recipe;
  form.write({ ...recipe, low, settings: null });
  quickSetNames = [];
}

function keepForm() {
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ recipe: form.read(), savedSettings: form.savedSettings }));
}

function restoreForm() {
  const kept = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  if (!kept) return;
  form.savedSettings = kept.savedSettings;
  form.write(kept.recipe);
}

// ---- What is shown

function findStoredSet(name) {
  return storedSets.find((set) => isNamedBy(set.name, name));
}

/** Fills the list of all that can be shown. Each option's value is the link to its place, without a map. */
function listViews() {
  const { view, parameters } = currentPlace();
  const makeOption = (optionView, name, text) => html("option", { value: linkTo(optionView, { set: name }) }, text);
  const quickOptions = quickSetNames.map((name) => makeOption("quick", name, `Quick bake: ${name}`));
  const options = [
    ...(quickOptions.length > 0 ? quickOptions : [makeOption("quick", null, "Quick bake")]),
    ...storedSets.map(({ name }) => makeOption("baked", name, `Baked: ${name}`)),
  ];

  const select = byId("shown");
  const valuesOf = (list) => [...list].map((option) => option.value).join("\n");
  if (valuesOf(select.options) !== valuesOf(options)) select.replaceChildren(...options);
  select.value = linkTo(view, { set: parameters.set });
  if (select.selectedIndex < 0) select.selectedIndex = 0;
}

/** Lists the last bake of the form's model, and of the set that is shown. */
function listLastBake(shownSet) {
  const sets = storedSets.filter((set) => set === shownSet || (form.low && set.recipe?.low === form.low));
  const { bake } = controls;
  const isOwnBake = bake?.state === "done" && sets.some(({ name }) => bake.sets.includes(name));
  showLastBake(sets, isOwnBake ? bake.warnings : [], (name, usage) => {
    location.hash = linkTo("baked", { set: name, map: usage });
    byId("view-choice").scrollIntoView({ block: "nearest" });
  });
}

function offerRecipe(set) {
  const recipe = set?.recipe;
  byId("use-recipe").hidden = !recipe || form.holds(recipe);
  byId("use-recipe").onclick = () => {
    form.write(recipe);
    keepForm();
    byId("shown").focus();
    offerRecipe(set);
  };
}

function showInViewer(view, subject) {
  viewer.show(view, currentPlace().parameters.map, subject === shownSubject);
  shownSubject = subject;
}

async function showQuickBake(setName, signal) {
  if (!form.low) {
    showInViewer(null, null);
    return "Choose a low mesh to see a quick bake of it.";
  }
  const recipe = form.read();
  const subjectOf = (name) => JSON.stringify([recipe.low, name?.toWellFormed()]);
  if (subjectOf(setName) !== shownSubject) showInViewer(null, null);

  const result = await post("/quick-bake", { recipe, set: setName }, signal);
  if (result === null) return "Another tab has started a quick bake.";
  quickSetNames = result.sets;
  form.listMeshes(result.meshes);
  notePlace(linkWith({ set: result.view.name }));
  listViews();
  showInViewer(result.view, subjectOf(result.view.name));
  return `A quick bake of ${result.size.join(" x ")}. It is not written; Bake makes the real maps.`;
}

async function showStoredSet(set, signal) {
  const subject = JSON.stringify([set.recipe?.low, set.name.toWellFormed()]);
  if (subject !== shownSubject) showInViewer(null, null);
  showInViewer(await post("/set", { name: set.name }, signal), subject);
  return "";
}

async function showCurrentPlace() {
  clearTimeout(typingTimer);
  viewLoading.abort();
  viewLoading = new AbortController();
  const { signal } = viewLoading;

  const { view, parameters } = currentPlace();
  const storedSet = view === "baked" ? findStoredSet(parameters.set) : undefined;
  if (!storedSet) notePlace(linkTo("quick", parameters));
  if (storedSet?.recipe && storedSet.recipe.low !== form.low) {
    form.write({ ...storedSet.recipe, settings: null });
    quickSetNames = [];
    keepForm();
  }
  listViews();
  listLastBake(storedSet);
  offerRecipe(storedSet);

  const state = byId("view-state");
  state.textContent = storedSet ? "Loading…" : "Baking…";
  const explainWait = () => (state.textContent += " A large mesh, or the first bake on a machine, takes longer.");
  const slowTimer = setTimeout(() => signal.aborted || explainWait(), SLOW_BAKE_MS);
  try {
    state.textContent = await (storedSet ? showStoredSet(storedSet, signal) : showQuickBake(parameters.set, signal));
    showViewError("");
  } catch (error) {
    if (signal.aborted) return;
    state.textContent = "";
    showViewError(error.message);
  } finally {
    clearTimeout(slowTimer);
  }
}

/** After an error the viewer may still have the view from before, which is then dimmed. */
function showViewError(message) {
  byId("view-error").textContent = message && asSentence(message);
  byId("viewer").classList.toggle("outdated", Boolean(message));
}

// ---- The project

async function listProject() {
  try {
    const listing = await get("/project");
    storedSets = listing.sets;
    form.listModels(listing);
  } catch (error) {
    showViewError(error.message);
  }
}

async function showNewBake({ sets }) {
  await listProject();
  const { parameters } = currentPlace();
  const name = sets.find((candidate) => isNamedBy(candidate, parameters.set)) ?? sets[0];
  // A user who has turned to another model meanwhile stays there.
  if (findStoredSet(name.toWellFormed())?.recipe?.low === form.low) {
    notePlace(linkTo("baked", { set: name, map: parameters.map }));
  }
  showCurrentPlace();
}

/** An artist comes back to the page after exporting a mesh, so the files are then looked at again. */
async function followReturn() {
  await listProject();
  showCurrentPlace();
}

async function start() {
  document.title = `${pageData.title} - mesh maps - gpubake`;
  document.querySelector("h1").textContent = `${pageData.title}: mesh maps`;
  byId("viewer").append(viewer.element);
  byId("shown").onchange = ({ target }) => {
    const map = currentPlace().parameters.map;
    const separator = target.value.includes("?") ? "&" : "?";
    location.hash = map ? `${target.value}${separator}${new URLSearchParams({ map })}` : target.value;
  };

  await listProject();
  restoreForm();
  await controls.poll();
  if (!currentPlace().view && storedSets.length > 0) notePlace(linkTo("baked", { set: storedSets[0].name }));
  followAddress(showCurrentPlace);
  addEventListener("focus", followReturn);
  document.body.dataset.ready = ""; // for tests to wait on
}

start();
