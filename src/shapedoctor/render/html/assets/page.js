"use strict";
// Users' text is only ever read from and written to textContent.
const PAGE = 500;

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement.style;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.colorScheme = (root.colorScheme || system) === "dark" ? "light" : "dark";
});

function longList(list) {
  const [filter, view, more, store] = ["input", "pre", "button", "script"].map((tag) =>
    list.querySelector(tag),
  );
  let items, shown;
  function show(count) {
    items ??= JSON.parse(store.textContent).map(String);
    const matching = items.filter((item) => item.includes(filter.value));
    shown = count;
    view.textContent = matching.slice(0, count).join("\n");
    more.hidden = matching.length <= count;
  }
  list.addEventListener("toggle", () => show(PAGE));
  filter.addEventListener("input", () => show(PAGE));
  more.addEventListener("click", () => show(shown * 4));
}

function modelGraph(card) {
  const view = card.querySelector(".graph");
  const search = card.querySelector("input");
  const layers = [...view.querySelectorAll(".layer")];
  const faults = [...view.querySelectorAll(".layer.failing")];
  const text = (layer, tag) => layer.querySelector(tag).textContent;
  let current = layers.find((layer) => layer.tabIndex === 0);

  function select(layer) {
    current.tabIndex = -1;
    current = layer;
    layer.tabIndex = 0;
    card.querySelector("output").textContent = `${text(layer, "b")}  ${layer.title}`;
  }

  // What leads to a fault lies above it, so a failing layer is shown low, with its causes.
  function reveal(layer) {
    select(layer);
    const failing = faults.includes(layer);
    const below = failing ? 110 : view.clientHeight / 2;
    const near = [...view.querySelectorAll(".layer:is(.path-a, .path-b)")].filter(
      (other) => failing && Math.abs(other.offsetTop - layer.offsetTop) < view.clientHeight,
    );
    const lefts = [layer, ...near].map((box) => box.offsetLeft);
    const room = view.clientWidth - layer.offsetWidth;
    const centred = (Math.min(...lefts) + Math.max(...lefts) - room) / 2;
    const left = Math.min(Math.max(centred, layer.offsetLeft - room), layer.offsetLeft);
    view.scrollTo(left, layer.offsetTop + below - view.clientHeight);
  }

  function visit(layer) {
    reveal(layer);
    layer.focus();
  }

  const next = (among, step) => among.at((among.indexOf(current) + step) % among.length);
  function beside(step) {
    const row = layers.filter((layer) => layer.offsetTop === current.offsetTop);
    return next(row.sort((a, b) => a.offsetLeft - b.offsetLeft), step);
  }
  const moves = {
    ArrowDown: () => layers[layers.indexOf(current) + 1],
    ArrowUp: () => layers[layers.indexOf(current) - 1],
    ArrowRight: () => beside(1),
    ArrowLeft: () => beside(-1),
    Home: () => layers[0],
    End: () => layers.at(-1),
  };
  function matches() {
    const wanted = search.value.toLowerCase();
    return layers.filter((layer) => text(layer, "b").toLowerCase().includes(wanted));
  }

  view.addEventListener("focusin", ({ target }) => target !== view && select(target));
  view.addEventListener("keydown", (event) => {
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    event.preventDefault();
    moves[event.key]()?.focus();
  });
  search.addEventListener("input", () => {
    const [first] = matches();
    search.setAttribute("aria-invalid", !first);
    if (first && search.value) reveal(first);
  });
  search.addEventListener("keydown", ({ key }) => {
    if (key === "Enter" && matches().length) reveal(next(matches(), 1));
  });
  card.querySelector(".fault")?.addEventListener("click", () => visit(next(faults, 1)));
  for (const link of document.querySelectorAll("a.jump")) {
    const layer = document.getElementById(link.hash.slice(1));
    if (!card.contains(layer)) continue;
    link.addEventListener("click", (event) => {
      event.preventDefault();
      visit(layer);
    });
  }
  reveal(current);
}

document.querySelectorAll(".long").forEach(longList);
document.querySelectorAll(".model").forEach(modelGraph);
