// Polls the server once a second, and handles the look-up.

/** @import {Counts} from "./api.js" */
import { readKey, readOverview } from "./api.js";
import { Chart } from "./chart.js";
import { percent, short } from "./format.js";
import { Readings } from "./rates.js";
import { byId, showFields, showKeys, showNode, showRates, showRules, showState } from "./view.js";

const pollMs = 1000;

const readings = new Readings();
const callsChart = new Chart(byId("calls-chart"), { allowed: "Allowed", denied: "Denied", shadow: "Denied in shadow" }, short, 5);
const shareChart = new Chart(byId("share-chart"), { denied: "Denied", shadow: "In shadow" }, percent, 0.05);

/** @returns {Promise<Counts | null>} the rates of calls, if they are known */
async function refresh() {
  const overview = await readOverview();
  const { traffic, notReady, problem } = overview;
  showNode(overview);
  showState(notReady ? `not ready: ${notReady}` : "ready", problem && `Calls, keys and rules are out of date: ${problem}`);
  if (!traffic) return null;
  const rates = readings.add(traffic);
  showKeys("busiest", traffic.busiest);
  showKeys("most-denied", traffic.denied);
  showRules(traffic.rules, rates.rules, overview.ruleCount);
  return rates.calls;
}

async function poll() {
  const rates = await refresh().catch((/** @type {Error} */ error) => {
    showState("no answer", `This page is out of date, and keeps trying: ${error.message}`);
    return null;
  });
  const calls = rates ? rates.allowed + rates.denied : 0;
  showRates(rates);
  callsChart.add(rates ? [rates.allowed, rates.denied, rates.shadow] : [null, null, null]);
  shareChart.add(rates && calls ? [rates.denied / calls, rates.shadow / calls] : [null, null]);
  setTimeout(poll, pollMs);
}

const keyInput = /** @type {HTMLInputElement} */ (byId("key"));
let latestLookUp = 0;

async function lookUp() {
  const mine = ++latestLookUp;
  try {
    const fields = await readKey(keyInput.value);
    const used = fields.some(([label]) => label.startsWith("limit:"));
    if (mine === latestLookUp) showFields(fields, used ? "" : "This key has used nothing.");
  } catch (error) {
    if (mine === latestLookUp) showFields([], /** @type {Error} */ (error).message);
  }
}

byId("look-up").addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp();
});

for (const list of document.querySelectorAll(".ranking")) {
  list.addEventListener("click", (event) => {
    const button = /** @type {Element} */ (event.target).closest("button");
    if (!button) return;
    keyInput.value = button.value;
    keyInput.scrollIntoView({ block: "nearest" });
    lookUp();
  });
}

poll();
