// Makes a part of the page equal to a newer drawing of it, and touches only what differs. So the
// focus, the scroll position, selected text and what is being typed all stay.

/** Elements with the same id are the same thing, wherever they stand among their siblings. */
export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
  } else if (!old.hasAttribute("data-kept")) {
    morphAttributes(old, fresh);
    morphChildren(old, fresh);
  }
}

function morphAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    // Whether a <details> is open is the user's choice.
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

function morphChildren(old, fresh) {
  const key = (node) => `${node.nodeName} ${node.id ?? ""}`;
  const spare = Map.groupBy(old.childNodes, key);
  const pairs = Array.from(fresh.childNodes, (node) => [spare.get(key(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();

  // A node that is moved loses the focus and no longer anchors the scroll position, so few are.
  const staying = inOrder(pairs.map(([node]) => node), old.childNodes);
  let next = null;
  for (const [node, drawing] of pairs.reverse()) {
    if (node) morph(node, drawing);
    if (!staying.has(node)) old.insertBefore(node ?? drawing, next);
    next = node ?? drawing;
  }
}

/** The most of the `wanted` nodes that are in that order already. */
function inOrder(wanted, present) {
  const places = new Map(Array.from(present, (node, place) => [node, place]));
  // For each length, the run of that length that ends earliest.
  const runs = [];
  for (const node of wanted.filter(Boolean)) {
    const place = places.get(node);
    const length = runs.findLastIndex((run) => run.place < place) + 1;
    runs[length] = { node, place, before: runs[length - 1] };
  }
  const nodes = new Set();
  for (let run = runs.at(-1); run; run = run.before) nodes.add(run.node);
  return nodes;
}
