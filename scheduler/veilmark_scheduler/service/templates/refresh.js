// Fetches the page again every ten seconds and changes only what differs. Elements that stay keep the scroll, the
// focus, the selection and whether they are open.
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }

  // Children are matched by id, and the others by tag, in order.
  const keyOf = (node) => (node.id ? `#${node.id}` : node.nodeName);
  const spare = new Map();
  for (const child of old.childNodes) (spare.get(keyOf(child)) ?? spare.set(keyOf(child), []).get(keyOf(child))).push(child);
  const children = [...fresh.childNodes].map((child) => {
    const kept = spare.get(keyOf(child))?.shift();
    if (kept) patch(kept, child);
    return kept ?? child;
  });
  for (const gone of [...spare.values()].flat()) gone.remove();
  children.forEach((child, position) => {
    if (old.childNodes[position] !== child) old.insertBefore(child, old.childNodes[position] ?? null);
  });
}

async function refresh() {
  const stale = document.getElementById("stale");
  try {
    // Without a name and password in the URL, which fetch refuses.
    const reply = await fetch(location.origin + location.pathname, { signal: AbortSignal.timeout(30000) });
    if (!reply.ok) throw new Error(reply.status);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    const focused = document.activeElement;
    patch(document.querySelector("main"), fresh.querySelector("main"));
    if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
    stale.hidden = true;
  } catch {
    stale.hidden = false;
  }
  setTimeout(refresh, 10000);
}
setTimeout(refresh, 10000);
