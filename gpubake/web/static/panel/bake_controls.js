// The buttons Bake, Cancel and Save settings, and the progress of the bake. A `bake` here is a `FullBakeStatus` of
// full_bake.py. The server has the truth, so a page that is opened during a bake shows it too.

import { get, post } from "gpubake/panel/requests.js";
import { byId } from "gpubake/shared/dom.js";
import { asSentence, formatCount } from "gpubake/shared/format.js";

const BUSY_POLL_MS = 200;
const IDLE_POLL_MS = 1500;

const BUTTON_TEXT_BY_PERMISSION = {
  overwrite_painted: "Overwrite the painted maps, and bake",
  drop_high: "Bake without the high mesh",
};

function describeBake({ state, fraction, sets, seconds, device }) {
  switch (state) {
    case "baking":
      if (fraction === null) return "Preparing the meshes…";
      return fraction < 1 ? `Baking: ${Math.floor(100 * fraction)}%` : "Encoding the maps…";
    case "writing":
      return "Writing the maps…";
    case "cancelled":
      return "Cancelled. No file was changed.";
    case "done":
      return `Baked ${formatCount(sets.length, "set")} in ${seconds.toFixed(1)} s on ${device}.`;
    default:
      return "";
  }
}

export class BakeControls {
  /** `onSavedSettings(settings)` is called with every status, and `onBaked(bake)` once for each bake that is written. */
  constructor(form, { onSavedSettings, onBaked }) {
    this.form = form;
    this.onSavedSettings = onSavedSettings;
    this.onBaked = onBaked;
    this.bake = null; // as it is shown
    this.permissions = []; // those of the latest attempt
    this.requestCount = 0;
    this.latestAnswered = 0; // the number of the latest request whose answer is shown
    this.pollTimer = 0;

    byId("bake").onclick = () => this.startBake([]);
    byId("permit").onclick = () => this.startBake([...this.permissions, this.bake.permission]);
    byId("cancel").onclick = () => this.act("/cancel");
    byId("save").onclick = () => this.saveSettings();
  }

  get isBusy() {
    return ["baking", "writing"].includes(this.bake?.state);
  }

  /** Asks for the status now, and again and again from then on. */
  async poll() {
    try {
      await this.ask(() => get("/status"));
    } catch (error) {
      byId("connection").textContent = asSentence(error.message);
    }
    this.schedulePoll();
  }

  schedulePoll() {
    clearTimeout(this.pollTimer);
    this.pollTimer = setTimeout(() => this.poll(), this.isBusy ? BUSY_POLL_MS : IDLE_POLL_MS);
  }

  /** Makes a request that is answered with the status, and shows that unless a later one has overtaken it. */
  async ask(makeRequest) {
    this.requestCount += 1;
    const number = this.requestCount;
    const status = await makeRequest();
    if (number < this.latestAnswered) return;
    this.latestAnswered = number;

    byId("connection").textContent = status.settingsError ?? "";
    if (status.settings) this.onSavedSettings(status.settings);
    this.showBake(status.bake);
  }

  /** Does what a button asks for. Returns whether the server has taken it. */
  async act(path, fields) {
    this.say("");
    try {
      await this.ask(() => post(path, fields));
      this.schedulePoll();
      return true;
    } catch (error) {
      this.say("", error.message);
      return false;
    }
  }

  async startBake(permissions) {
    if (!this.form.low) {
      this.say("", "Choose a low mesh first");
      return;
    }
    this.permissions = permissions;
    await this.act("/bake", { recipe: this.form.read(), permissions });
  }

  async saveSettings() {
    const isSaved = await this.act("/settings", { settings: this.form.readSettings() });
    if (isSaved) this.say("Saved the settings. `gpubake mesh-maps rebake` applies the changes to every set.");
  }

  say(state, error = "") {
    byId("bake-state").textContent = state;
    byId("bake-error").textContent = error && asSentence(error);
  }

  /** A refusal's button counts only for the recipe that was refused. */
  withdrawPermission() {
    byId("permit").hidden = true;
  }

  showBake(bake) {
    const before = this.bake;
    if (JSON.stringify(bake) === JSON.stringify(before)) return;
    this.bake = bake;

    this.say(describeBake(bake), bake.error ? `The bake failed: ${bake.error}` : "");
    const progress = byId("progress");
    progress.hidden = !this.isBusy;
    if (bake.fraction === null) {
      progress.removeAttribute("value");
    } else {
      progress.value = bake.fraction;
    }
    this.enableButtons(bake);
    if (bake.state === "done" && before !== null) this.onBaked(bake);
  }

  /** The focus passes between Bake and Cancel, since a disabled button would drop it. */
  enableButtons({ state, permission }) {
    const hadFocus = ["bake", "cancel", "permit"].includes(document.activeElement?.id);
    byId("bake").disabled = state === "baking";
    byId("cancel").disabled = state !== "baking";
    byId("permit").hidden = !permission;
    byId("permit").textContent = BUTTON_TEXT_BY_PERMISSION[permission] ?? "";
    if (hadFocus) byId(state === "baking" ? "cancel" : "bake").focus();
  }
}
