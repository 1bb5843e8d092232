// Formatting numbers for display, and parsing typed lists.

const MIN_DISPLAYED_FRACTION = 0.001;
const MAX_DISPLAYED_FRACTION = 0.999;
const MIN_PERCENT_PROBABILITY = 0.01;
const MIN_DISPLAYED_PROBABILITY = 1e-14;
const COMPACT_FORMAT = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumSignificantDigits: 2,
});

/** For example, "1 row" or "1,200 rows". */
export function formatCount(count, noun) {
  const suffix = count === 1 ? "" : "s";
  return `${count.toLocaleString()} ${noun}${suffix}`;
}

export function formatPercent(fraction) {
  if (fraction < MIN_DISPLAYED_FRACTION) return "<0.1%";
  if (fraction > MAX_DISPLAYED_FRACTION) return ">99.9%";
  return `${(100 * fraction).toFixed(1)}%`;
}

/** For example, "12.5%" or, for a small `probability`, "1 in 3.2K". */
export function formatProbability(probability) {
  if (probability >= MIN_PERCENT_PROBABILITY) return formatPercent(probability);
  if (probability < MIN_DISPLAYED_PROBABILITY) return "";
  return `1 in ${COMPACT_FORMAT.format(1 / probability)}`;
}

/** For example, "2.4 MB". */
export function formatSize(byteCount) {
  const [unitBytes, unit] = byteCount < 1e6 ? [1e3, "kB"] : [1e6, "MB"];
  return `${(byteCount / unitBytes).toLocaleString("en", { maximumSignificantDigits: 2 })} ${unit}`;
}

export function splitCommaSeparated(text) {
  return text.split(",").map(item => item.trim()).filter(Boolean);
}

/** For example, "2:05". */
export function formatDuration(totalSeconds) {
  const minutes = Math.floor(totalSeconds / 60);
  const seconds = Math.floor(totalSeconds % 60);
  return `${minutes}:${String(seconds).padStart(2, "0")}`;
}
