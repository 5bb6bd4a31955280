// Shows what the address names, and turns what the reader does into a new address.

const VIEWS = {summary: null, scores: null, images: drawImages, concepts: drawConcepts};

function currentBoard(address) {
  const everyBoard = all(".board"), sets = everyBoard.map(board => board.dataset.set);
  const set = sets.includes(address.get("set")) ? address.get("set") : sets[0];
  const ofSet = everyBoard.filter(board => board.dataset.set === set);
  return ofSet.find(board => board.dataset.split === address.get("split")) ?? ofSet.find(board => "opening" in board.dataset);
}

async function draw() {
  const hash = location.hash, address = currentAddress(), current = currentBoard(address);
  const {set, split, task} = current.dataset, focused = document.activeElement;
  const offered = Object.keys(VIEWS).filter(name => name !== "concepts" || task === "concepts");
  const view = offered.includes(address.get("view")) ? address.get("view") : "summary";

  document.body.ariaBusy = "true";
  const data = VIEWS[view] && await loadBoard(`${set}/${split}`);
  if (hash !== location.hash) return;  // The reader has moved on while it loaded.

  for (const board of all(".board")) {
    const standsForItsSet = view === "summary" && board.dataset.set !== set && "opening" in board.dataset;
    board.hidden = board !== current && !standsForItsSet;
  }
  for (const panel of all("[data-view]")) panel.hidden = panel.dataset.view !== view;
  for (const tab of all("[data-tab]")) {
    tab.hidden = !offered.includes(tab.dataset.tab);
    tab.ariaCurrent = tab.dataset.tab === view ? "page" : null;
  }
  for (const name of ["images", "concepts"]) one(`#${name}`).hidden = view !== name;
  Object.assign(one("#data-set"), {value: set, hidden: view === "summary" || one("#data-set").length < 2});
  if (view !== "images") one("#study").close();
  VIEWS[view]?.(data, address);
  for (const anchor of all("a[data-go]")) anchor.href = addressWith(changesOf(anchor));

  // What had the focus may have been drawn anew, or hidden with its split.
  if (focused.closest(".switch")) one(".switch [aria-current]", current).focus({preventScroll: true});
  else if (!focused.isConnected) document.getElementById(focused.id)?.focus({preventScroll: true});
  document.body.ariaBusy = "false";
}

document.onclick = event => {
  const anchor = event.target.closest("a[data-go]"), exported = event.target.closest("[data-file]");
  if (exported) showExport(exported.dataset.file, exported.dataset.content);
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const changes = changesOf(anchor);
  go(changes);
  if ("view" in changes || "concept" in changes) scrollTo(0, 0);
};
all("form").forEach(connect);
one("#data-set").onchange = ({target}) => go({set: target.value, split: "", concept: ""});

const studyDialog = one("#study");
const closeStudy = () => go({open: ""}, true);
one("[name=close]", studyDialog).onclick = studyDialog.oncancel = closeStudy;
studyDialog.onkeydown = ({key, altKey}) => {
  const name = {ArrowLeft: "previous", ArrowRight: "next"}[key];
  if (name && !altKey) one(`[name=${name}]`, studyDialog).click();
};

onpopstate = ({state}) => arrive(state !== "ours");
arrive(true);
