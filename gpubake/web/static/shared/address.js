// Keeps the place that a page shows in its address, so that Back, Reload and a copied link all lead there.
//
// A *place* is a view's name and its parameters, which are texts: `#/sprites?sort=frames&sprite=Art%2Fring.png`. The
// slash keeps the browser from scrolling to an element of that name. How far the page is scrolled is kept in the entry
// of the browser's history.

const SCROLL_SAVE_DELAY_MS = 100; // browsers limit how often an entry may be changed

export function currentPlace() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { view, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** The `href` of a place. A parameter that is null, undefined or empty is left out. */
export function linkTo(view, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  const query = new URLSearchParams(given).toString();
  return query ? `#/${view}?${query}` : `#/${view}`;
}

/** The `href` of the current place with some parameters changed. */
export function linkWith(changes) {
  const { view, parameters } = currentPlace();
  return linkTo(view, { ...parameters, ...changes });
}

/** Goes to the current place with some parameters changed, as a step that Back undoes. */
export function goWith(changes) {
  saveScroll();
  location.hash = linkWith(changes);
}

/** Notes in the address what the page already shows. This adds no step, and calls no listener. */
export function notePlace(href) {
  history.replaceState(history.state, "", href);
}

/** Whether a name is the one in an address, which cannot hold half of a surrogate pair. */
export function isNamedBy(name, parameter) {
  return name.toWellFormed() === parameter;
}

function saveScroll() {
  history.replaceState({ scrollY }, "");
}

/** Calls `show(place)` now and whenever the address changes, and then scrolls to where that place was left. */
export function followAddress(show) {
  let shownView = null;
  let saveTimer = 0;

  function arrive() {
    clearTimeout(saveTimer);
    const place = currentPlace();
    const savedScrollY = history.state?.scrollY;
    show(place);

    const isOtherView = currentPlace().view !== shownView;
    shownView = currentPlace().view;
    if (savedScrollY !== undefined || isOtherView) scrollTo(0, savedScrollY ?? 0);
    saveScroll();
  }

  history.scrollRestoration = "manual";
  addEventListener("hashchange", arrive);
  addEventListener("click", saveScroll, { capture: true });
  addEventListener("scroll", () => {
    clearTimeout(saveTimer);
    saveTimer = setTimeout(saveScroll, SCROLL_SAVE_DELAY_MS);
  });
  arrive();
}
