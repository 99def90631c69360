// Fills a menu with the server's voices. They are asked for only when first needed.
import { json, retryAfterOutage } from "./api.js";
import { element } from "./dom.js";
import { capitalized } from "./format.js";

let listing = null;
const filled = new WeakSet();

/** The menu keeps its choice. A server that cannot list its voices still has the default one. */
export async function fillVoices(select) {
  if (filled.has(select)) return;
  filled.add(select);
  const listed = await (listing ??= retryAfterOutage(() => json("v1/voices")).catch(() => (listing = null)));
  if (!listed) return;
  const [chosen, groups] = [select.value, new Map()];
  for (const { name, group, label, sex } of [...listed.data].sort((a, b) => a.group.localeCompare(b.group))) {
    if (!groups.has(group)) groups.set(group, element("optgroup", { label: capitalized(group) }));
    groups.get(group).append(new Option(`${[label, sex].filter(Boolean).join(", ")}: ${name}`, name));
  }
  const unlisted = [...select.options].filter(({ value }) => !listed.data.some(({ name }) => name === value));
  select.replaceChildren(...unlisted, ...groups.values());
  select.value = chosen;
}
