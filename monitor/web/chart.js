// A live time chart over uPlot.

const height = 190;
const shortestSeconds = 30;
const longestSeconds = 300;

/** @param {string} name */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export class Chart {
  /** @type {[seconds: number, ...values: (number | null)[]][]} */
  #points = [];
  #plot;

  /**
   * @param {HTMLElement} parent
   * @param {Record<string, string>} labels the name of each series, by the name of its colour
   * @param {(n: number | null) => string} format
   * @param {number} leastTop the scale reaches at least this high
   */
  constructor(parent, labels, format, leastTop) {
    const axis = { stroke: () => colour("quiet"), grid: { stroke: () => colour("line"), width: 1 }, ticks: { show: false }, font: "11px system-ui, sans-serif" };
    const series = Object.entries(labels).map(([name, label], i) => ({
      label,
      width: 2,
      stroke: () => colour(name),
      fill: () => `${colour(name)}1f`,
      points: { show: false },
      // Away from the cursor, the legend has the latest value.
      value: (/** @type {unknown} */ _, /** @type {number | null} */ n, /** @type {number} */ _series, /** @type {number | null} */ at) =>
        format(at === null ? this.#points.at(-1)?.[i + 1] ?? null : n),
    }));
    this.#plot = new uPlot({
      width: parent.clientWidth,
      height,
      cursor: { drag: { x: false }, y: false },
      series: [{}, ...series],
      scales: {
        x: { range: (_, first, last) => [Math.min(first, last - shortestSeconds), last] },
        y: { range: (_, _least, most) => [0, Math.max(leastTop, most * 1.15)] },
      },
      axes: [
        { ...axis, space: 90, size: 28, values: "{HH}:{mm}:{ss}" },
        { ...axis, size: 46, values: (_, ticks) => ticks.map((n) => format(n)) },
      ],
    }, [[], ...series.map(() => [])], parent);
    new ResizeObserver(() => this.#plot.setSize({ width: parent.clientWidth, height })).observe(parent);
  }

  /** @param {(number | null)[]} values one for each series; null leaves a gap */
  add(values) {
    const now = Date.now() / 1000;
    this.#points = [...this.#points.filter(([time]) => time > now - longestSeconds && time < now), [now, ...values]];
    this.#plot.setData([this.#points.map(([time]) => time), ...values.map((_, i) => this.#points.map((point) => point[i + 1]))]);
  }
}
