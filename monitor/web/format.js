// Numbers as the page shows them.

/**
 * @param {Intl.NumberFormatOptions} options
 * @returns {(n: number | null | undefined) => string}
 */
function formatter(options) {
  const format = new Intl.NumberFormat("en", options);
  return (n) => (typeof n === "number" && Number.isFinite(n) ? format.format(n) : "–");
}

export const whole = formatter({ maximumFractionDigits: 0 });
export const short = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = formatter({ style: "percent", maximumFractionDigits: 1 });

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = Math.floor(Math.log2(Math.max(1, n)) / 10);
  return `${+(n / 1024 ** power).toPrecision(3)} ${units[power]}`;
}
