// Starts gpubake's preview: it fills the skeleton in page.html, and shows the place that the address names.

import { buildAtlasTab, showAtlas } from "gpubake/preview/atlas_tab.js";
import { data, sprites } from "gpubake/preview/blocks.js";
import { animateCloseUp, buildCloseUp, isCloseUpOpen, showCloseUp } from "gpubake/preview/close_up.js";
import { buildMapsTab, showMaps } from "gpubake/preview/maps_tab.js";
import { buildReportTab } from "gpubake/preview/report_tab.js";
import { animateCards, buildSpritesTab, showSprites } from "gpubake/preview/sprites_tab.js";
import { buildWeightTab } from "gpubake/preview/weight_tab.js";
import { followAddress, linkTo, notePlace } from "gpubake/shared/address.js";
import { byId, html, showLines } from "gpubake/shared/dom.js";
import { formatWhole } from "gpubake/shared/format.js";

const MAX_FAULTS_SHOWN = 20;

/** The tabs that have data. `build` fills one when it is first opened, and `show` is given the address's parameters. */
const tabs = [
  { id: "sprites", hasData: sprites.length > 0, build: buildSpritesTab, show: showSprites },
  { id: "weight", hasData: data.curve !== null, build: buildWeightTab },
  { id: "report", hasData: data.bake !== null, build: buildReportTab },
  { id: "maps", hasData: data.sets.length > 0, build: buildMapsTab, show: showMaps },
  { id: "atlas", hasData: data.atlas.length > 0, build: buildAtlasTab, show: showAtlas },
].filter((tab) => tab.hasData);

const builtTabs = new Set();
const linksByTab = new Map();

/** Shows the tab that a place names, or else the first, and hides the others. */
function showPlace({ view, parameters }) {
  const chosen = tabs.find((tab) => tab.id === view) ?? tabs[0];
  if (chosen.id !== view) notePlace(linkTo(chosen.id, parameters));
  for (const tab of tabs) {
    byId(tab.id).hidden = tab !== chosen;
    linksByTab.get(tab).ariaCurrent = tab === chosen ? "page" : null;
  }

  if (!builtTabs.has(chosen)) chosen.build();
  builtTabs.add(chosen);
  chosen.show?.(parameters);
  showCloseUp(parameters);
}

/** Plays only what can be seen: the close-up, or else the cards. */
function animate(timeMs) {
  requestAnimationFrame(animate);
  if (isCloseUpOpen()) {
    animateCloseUp();
  } else {
    animateCards(timeMs);
  }
}

/** Lists the bake's failures, and the files that could not be read. */
function showFaults() {
  const faults = [...(data.bake?.failures ?? []), ...data.faults];
  const lines = faults.slice(0, MAX_FAULTS_SHOWN);
  if (faults.length > lines.length) lines.push(`and ${formatWhole(faults.length - lines.length)} more`);
  if (tabs.length === 0) lines.push("The bake has no files.");
  showLines(byId("faults"), lines);
}

function start() {
  document.title = `${data.title} - gpubake`;
  document.querySelector("h1").textContent = data.title;
  Object.assign(byId("notice"), { textContent: data.notice ?? "", hidden: !data.notice });
  showFaults();
  if (tabs.length === 0) return;

  for (const tab of tabs) {
    linksByTab.set(tab, html("a", { href: linkTo(tab.id) }, byId(tab.id).getAttribute("aria-label")));
  }
  document.querySelector("nav").append(...linksByTab.values());
  buildCloseUp();
  followAddress(showPlace);
  requestAnimationFrame(animate);
}

start();
