// Rates from the leader's running counts.

/** @import {Counts, Traffic} from "./api.js" */

/** How far back the rates of rules look. */
export const ruleSeconds = 10;

/**
 * @param {Counts | undefined} before
 * @param {Counts} after
 * @param {number} seconds
 * @returns {Counts | null} null if the counts began again in between, as a rule's do when it is set
 */
function perSecond(before, after, seconds) {
  if (!before || seconds <= 0) return null;
  const rate = (/** @type {keyof Counts} */ name) => (after[name] - before[name]) / seconds;
  const rates = { allowed: rate("allowed"), denied: rate("denied"), shadow: rate("shadow") };
  return Object.values(rates).some((n) => n < 0) ? null : rates;
}

/** The latest readings of one leader. A new leader has counts of its own, so it starts them afresh. */
export class Readings {
  /** @type {Traffic[]} */
  #recent = [];

  /**
   * @param {Traffic} now
   * @returns {{calls: Counts | null, rules: (Counts | null)[]}} the rates up to now, with the rules in its order
   */
  add(now) {
    const sameSource = this.#recent.filter((t) => t.source === now.source);
    const last = sameSource.at(-1);
    const earlier = sameSource.filter((t) => t === last || t.seconds >= now.seconds - ruleSeconds);
    this.#recent = [...earlier, now];
    return {
      calls: last ? perSecond(last.calls, now.calls, now.seconds - last.seconds) : null,
      rules: now.rules.map(({ line, calls }) =>
        earlier
          .map((t) => perSecond(t.rules.find((rule) => rule.line === line)?.calls, calls, now.seconds - t.seconds))
          .find((rates) => rates !== null) ?? null),
    };
  }
}
