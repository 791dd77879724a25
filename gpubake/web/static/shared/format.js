// Numbers as text.

export const formatWhole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format; // 12,345
export const formatCompact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format; // 12.3K

export function formatPercent(fraction) {
  return `${(100 * fraction).toFixed(1)}%`;
}

/** A number to three significant digits, without trailing zeros. */
export function formatShort(number) {
  return String(Number(number.toPrecision(3)));
}

/** "1 frame", or "2 frames". */
export function formatCount(count, noun) {
  const ending = count === 1 ? "" : "s";
  return `${formatWhole(count)} ${noun}${ending}`;
}

/** A message of gpubake's, which starts in lower case unless with a name, as a sentence of its own. */
export function asSentence(message) {
  return /[.!?]$/.test(message) ? message : `${message}.`;
}
