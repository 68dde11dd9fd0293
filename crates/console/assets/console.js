// Keeps the page fresh, and adds keyboard shortcuts. Every page works without it.

const EVERY_MS = 3000;
const PATIENCE_MS = 15000;

/**
 * Makes `shown` look like `fresh` with the fewest changes, so that focus, typed text and opened
 * steps stay as they are.
 * @param {Element} shown
 * @param {Element} fresh
 */
function morph(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const unused = Map.groupBy(shown.childNodes, key);
  const pairs = [...fresh.childNodes].map((node) => ({
    node,
    old: unused.get(key(node))?.shift(),
  }));
  for (const nodes of unused.values()) nodes.forEach((node) => node.remove());
  let next = shown.firstChild;
  for (const { node, old } of pairs) {
    if (old === next) next = old.nextSibling;
    else shown.insertBefore(old ?? node, next);
    if (old instanceof Element && node instanceof Element) morph(old, node);
    else if (old && old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  }
}

/**
 * A button's value is part of its key, so that one never turns into another under the focus.
 * @param {Node} node
 * @returns {string}
 */
function key(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return [node.nodeName, node.id, node.getAttribute("value")].join(" ");
}

/** @returns {Promise<void>} */
async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  // The session is over, and the server will say where to sign in.
  if (response.redirected) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = fresh.title;
  morph(document.body, fresh.body);
}

/** @returns {Promise<never>} */
async function keepFresh() {
  const state = document.documentElement.dataset;
  state.link = "live";
  // A page that is slow to make is asked for less often.
  for (let took = 0; ;) {
    await new Promise((wake) => {
      setTimeout(wake, Math.max(EVERY_MS, Math.min(5 * took, PATIENCE_MS)));
      document.onvisibilitychange = wake;
    });
    if (document.hidden) continue;
    const started = performance.now();
    state.link = await refresh().then(
      () => "live",
      () => "lost",
    );
    took = performance.now() - started;
  }
}

/** @param {KeyboardEvent} event */
function obey(event) {
  const focused = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (focused.matches("input, textarea, select")) {
    if (event.key === "Escape") focused.blur();
    return;
  }
  const rows = [...document.querySelectorAll("[data-row]")];
  const step = { j: 1, k: -1 }[event.key];
  const target = step
    ? rows[Math.max(0, rows.indexOf(focused) + step)]
    : document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!(target instanceof HTMLElement)) return;
  event.preventDefault();
  target.focus();
  if (!step) target.click();
}

document.addEventListener("keydown", obey);
if ("live" in document.body.dataset) keepFresh();
