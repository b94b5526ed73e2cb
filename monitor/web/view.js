// The lists and tables. Text from the server only ever becomes text nodes.

/** @import {Counts, KeyCalls, Overview, Rule} from "./api.js" */
import { bytes, percent, short, whole } from "./format.js";
import { ruleSeconds } from "./rates.js";

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

/**
 * @param {string} state
 * @param {string} problem empty if all is well
 */
export function showState(state, problem) {
  setText("state", state);
  byId("state").className = state === "ready" ? "badge good" : "badge bad";
  setText("problem", problem);
  byId("problem").hidden = !problem;
}

/** @param {Overview} o */
export function showNode(o) {
  setText("about", [o.version, ...(o.node ? [`node ${o.node}`, `${o.durability} durability`] : ["in memory"])].join(" · "));
  setText("keys", whole(o.keys));
  setText("keys-note", `and ${whole(o.ruleCount)} ${o.ruleCount === 1 ? "rule" : "rules"}`);
  setText("memory", bytes(o.memory));
  setText("memory-note", `${percent(o.memory / o.maxMemory)} of ${bytes(o.maxMemory)}`);
  setText("clients", whole(o.clients));
  setText("clients-note", `${whole(o.waiters)} waiting`);
  byId("members").replaceChildren(...(o.members ?? []).map((m) => {
    const details = [m.id === o.node ? "this node" : m.id, m.release, `entry ${whole(m.applied)}`].filter(Boolean);
    const tone = !m.reachable ? "bad" : m.role === "leader" ? "good" : "";
    return element("li", "",
      element("div", "", element("code", "", m.address), element("p", "note", details.join(" · "))),
      element("span", `badge ${tone}`, m.reachable ? m.role : "unreachable"));
  }));
}

/** @param {Counts | null} rates */
export function showRates(rates) {
  const calls = rates ? rates.allowed + rates.denied : 0;
  setText("allowed", whole(rates?.allowed));
  setText("denied", whole(rates?.denied));
  setText("denied-note", rates && calls ? `a second, ${percent(rates.denied / calls)} of calls` : "calls a second");
}

/**
 * Rows are reused, so that a refresh takes neither the focus nor a click.
 * @param {string} id
 * @param {KeyCalls[]} keys
 */
export function showKeys(id, keys) {
  const list = byId(id);
  while (list.children.length > keys.length) list.lastElementChild?.remove();
  keys.forEach(({ key, calls }, i) => {
    const row = list.children[i] ?? list.appendChild(element("li", "", element("button", "", element("code", ""), element("span", ""))));
    const button = /** @type {HTMLButtonElement} */ (row.firstElementChild);
    button.value = button.title = button.children[0].textContent = key;
    button.children[1].textContent = whole(calls);
    button.style.setProperty("--share", `${(100 * calls) / keys[0].calls}%`);
  });
}

/**
 * @param {Rule[]} rules
 * @param {(Counts | null)[]} rates
 * @param {number} ruleCount
 */
export function showRules(rules, rates, ruleCount) {
  const which = rules.length < ruleCount ? `the ${rules.length} busiest of ${whole(ruleCount)}; ` : "";
  setText("rules-note", rules.length ? `${which}rates over the last ${ruleSeconds} s` : "none are set");
  const sum = (/** @type {Counts} */ c) => c.allowed + c.denied + c.shadow;
  byId("rules").replaceChildren(...rules.map(({ line, calls }, i) => {
    const rate = rates[i];
    const tone = rate?.shadow ? "shadowed" : rate?.denied ? "denials" : "";
    return element("tr", "",
      element("td", "", element("code", "", line)),
      element("td", "number optional", whole(sum(calls))),
      element("td", "number", short(rate && sum(rate))),
      element("td", `number ${tone}`, percent(rate && (rate.denied + rate.shadow) / sum(rate))));
  }));
}

/**
 * @param {[string, string][]} fields
 * @param {string} note
 */
export function showFields(fields, note) {
  setText("key-note", note);
  byId("fields").replaceChildren(...fields.flatMap(([label, value]) => [element("dt", "", label), element("dd", "", element("code", "", value))]));
}
