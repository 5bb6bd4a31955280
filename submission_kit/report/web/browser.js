// The view of images: a subset of the studies, each run's scores on it, and its studies in order.

const STUDIES_ON_A_PAGE = 12;

function subsets(board) {
  const isSeen = row => board.shared.has(row) || board.repeated.has(row);
  return [
    ["", "All", () => true],
    board.shared.size && ["shared", "Case or image in training", row => board.shared.has(row)],
    board.repeated.size && ["repeated", "Reference in training", row => board.repeated.has(row)],
    board.rows.some(isSeen) && ["new", "Nothing in training", row => !isSeen(row)],
    ["chosen", "Chosen", row => chosen.has(board.ids[row])],
  ].filter(Boolean);
}

const ORDERS = [
  ["", "File order"],
  ["worst", "Worst first"],
  ["best", "Best first"],
  ["lead", "One run beats another"],
  ["spread", "Runs differ most"],
];

/** Set the controls from the address, and return what they now say. */
function readControls(board, address) {
  const controls = one("#images form").elements, get = key => address.get(key) ?? "";
  const named = systems => systems.map(({label}) => [label, label]);
  const system = label => board.systems.find(each => each.label === label);
  const kinds = subsets(board), orders = ORDERS.slice(0, !board.references ? 1 : board.systems.length > 1 ? 5 : 3);
  const only = offer(controls.only, kinds.map(kind => kind.slice(0, 2)), get("only"));
  const order = offer(controls.order, orders, get("order"));
  const run = system(offer(controls.run, named(board.systems), get("run"), ["worst", "best", "lead"].includes(order)));
  const others = named(board.systems.filter(other => other !== run));
  const against = system(offer(controls.against, others, get("against"), order === "lead"));
  const scoreKey = offer(controls.score, board.scores.map(({key, title}) => [key, title]), get("score") || board.main);
  if (controls.words.value !== get("words")) controls.words.value = get("words");
  one("#words-label").textContent = `Words in ${board.references ? "the reference" : "any prediction"}`;
  return {
    order, run, against,
    words: get("words").trim(),
    concept: board.concepts ? get("concept") : "",
    kind: kinds.find(([value]) => value === only),
    score: board.scores.find(({key}) => key === scoreKey),
    hidden: address.getAll("hide"),
  };
}

function subsetRows(board, {words, concept, kind: [, , isOfKind]}) {
  const hasWords = wordFilter(words), id = words.toLowerCase();
  const fits = text => (!concept || codesOf(text).includes(concept))
    && hasWords(board.concepts ? `${text} ${board.inWords(text)}` : text);
  return board.rows.filter(row => isOfKind(row) && (board.ids[row].toLowerCase() === id || board.searched(row).some(fits)));
}

/** Studies without a score, such as those outside a sample, come last. */
function ordered(board, rows, {order, run, against, score}, shown) {
  if (!order) return rows;
  const compared = {worst: [run], best: [run], lead: [run, against], spread: shown}[order];
  const columns = compared.map(system => board.perStudy(score, system));
  const position = {
    worst: ([value]) => value,
    best: ([value]) => -value,
    lead: ([ours, theirs]) => theirs - ours,
    spread: values => Math.min(...values) - Math.max(...values),
  }[order];
  const keys = board.rows.map(row => {
    const values = columns.map(column => column[row]).filter(value => value !== null);
    return values.length < (order === "lead" ? 2 : 1) ? Number.MAX_VALUE : position(values);
  });
  return rows.toSorted((first, second) => keys[first] - keys[second]);
}

function duel(board, rows, {run, against, score}) {
  const ours = board.perStudy(score, run), theirs = board.perStudy(score, against);
  const leads = rows.filter(row => ours[row] !== null && theirs[row] !== null).map(row => ours[row] - theirs[row]);
  const won = leads.filter(lead => lead > board.tie).length, lost = leads.filter(lead => lead < -board.tie).length;
  return `${run.label} has the higher ${score.title} on ${counted(won, "study", "studies")} and ${against.label} on `
    + `${thousands(lost)}. They tie on ${thousands(leads.length - won - lost)}. `;
}

function drawSubset(board, rows, view) {
  const panel = one("#subset"), isPart = rows.length < board.rows.length;
  const conditions = [
    view.words && `with “${view.words.replaceAll('"', "")}”`,
    view.concept && `with ${board.inWords(view.concept)}`,
    view.kind[0] && `(${view.kind[1].toLowerCase()})`,
  ].filter(Boolean);
  const size = `${isPart ? `${thousands(rows.length)} of ` : ""}${counted(board.rows.length, "study", "studies")}`;
  const title = [size, "of", board.split, ...conditions].join(" ");
  const reset = conditions.length > 0 && link("a.note", {words: "", concept: "", only: ""}, "Show all");
  one("h3", panel).replaceChildren(title, " ", reset || "");

  const values = board.systems.map(system => board.scores.map(score => board.scoreOn(score, system, rows)));
  const sampled = score => score.positions.includes(-1) && rows.filter(row => score.positions[row] >= 0).length;
  const header = board.scores.map(score => score.title + (sampled(score) === false ? "" : ` (${thousands(sampled(score))} sampled)`));

  function cell(system, score, column) {
    const value = values[system.number][column];
    const isBest = value !== null && points(value) === points(Math.max(...values.map(of => of[column] ?? -Infinity)));
    const change = isPart && value !== null && value - board.scoreOn(score, system, board.rows);
    return element("td", {},
      element(isBest ? "span.best" : "span", {}, points(value)),
      change !== false && element("small", {}, (change < 0 ? "−" : "+") + points(Math.abs(change))));
  }

  function toggle(system) {
    const isShown = !view.hidden.includes(system.label), others = view.hidden.filter(label => label !== system.label);
    const onchange = () => go({hide: isShown ? [...others, system.label] : others}, true);
    const isRun = system.seeds[0].seed !== null;
    const box = element("input", {type: "checkbox", id: `shows-${system.number}`, checked: isShown && isRun, disabled: !isRun, onchange});
    return element("label", {}, box, runName(system));
  }

  // With few scores there is room to draw the chosen one.
  const drawn = board.scores.length <= 3 ? values.map(of => of[board.scores.indexOf(view.score)] ?? 0) : [];
  const meter = ({number, colour}) => drawn.length > 0 && element("td.meter", {},
    element("i", {style: `--run: ${colour}; width: ${100 * Math.max(0, ratio(drawn[number], Math.max(...drawn)))}%`}));

  one("table", panel).replaceChildren(
    element("tr", {},
      element("th", {}, "Run"), drawn.length > 0 && element("th.meter"), header.map(text => element("th", {}, text))),
    ...board.systems.map(system => element("tr", {},
      element("th", {}, toggle(system)), meter(system), board.scores.map((score, column) => cell(system, score, column)))));
  one("p.note", panel).textContent = (view.order === "lead" ? duel(board, rows, view) : "")
    + (isPart && rows.length && board.references ? `The small figure is the change from all of ${board.split}.` : "");
  all("button", panel).forEach(button => { button.hidden = !board.references; });
  offerExports(panel, `${board.split}-subset`, () => ({
    header: ["Run", ...header],
    rows: board.systems.map(system => [system.label, ...values[system.number]]),
    caption: `Scores x100 on ${title}.`,
  }));
}

function drawChosen(board, shown, score) {
  const place = one("#chosen"), rows = board.rows.filter(row => chosen.has(board.ids[row]));
  const table = () => exampleTable(board, rows, shown, score);
  place.hidden = !rows.length;
  one("b", place).textContent = `${thousands(rows.length)} chosen`;
  one("[name=clear]", place).onclick = () => { rows.forEach(row => chosen.delete(board.ids[row])); go({}, true); };
  offerExports(place, `${board.split}-examples`, table, () => examplesAsLatex(table(), score, board.split));
}

function drawOpenStudy(board, rows, id, score) {
  const dialog = one("#study"), row = board.ids.indexOf(id);
  if (row < 0) {
    if (!dialog.open) return;
    dialog.close();
    one(`#views-${board.ids.indexOf(dialog.dataset.study)}`)?.focus();
    return;
  }
  dialog.dataset.study = id;
  one("div", dialog).replaceChildren(studyCard(board, row, board.systems, score, true));
  one(".views img", dialog)?.addEventListener("load", ({target}) => {
    const isReduced = Math.max(target.naturalWidth, target.naturalHeight) === Number(one("#left-out")?.dataset.side);
    if (isReduced) target.parentElement.append(element("p.note", {}, one("#left-out").textContent));
  });
  for (const [name, step] of [["previous", -1], ["next", 1]]) {
    const button = one(`[name=${name}]`, dialog), place = rows.indexOf(row) + step;
    button.disabled = !(place in rows);
    button.onclick = () => go({open: board.ids[rows[place]], page: 1 + Math.floor(place / STUDIES_ON_A_PAGE)}, true);
  }
  if (!dialog.open) dialog.showModal();
}

function drawImages(board, address) {
  const view = readControls(board, address), subset = subsetRows(board, view);
  // The control says the same of every image, so it stays out of the list unless it was run or asked for.
  const asked = view.order === "lead" ? [view.run, view.against] : ["worst", "best"].includes(view.order) ? [view.run] : [];
  const others = board.systems.filter(of => of.seeds[0].seed !== null && !view.hidden.includes(of.label));
  const shown = [...new Set([...asked, ...others])], rows = ordered(board, subset, view, shown);

  drawSubset(board, subset, view);
  drawChosen(board, shown, view.score);
  const marks = board.concepts ? "Concepts are right (✓), wrong (✕) or missed." : "Marked words are in the reference too.";
  one("#marks").textContent = !rows.length ? "No study matches."
    : `${view.score ? `${marks} The figure is each study's ${view.score.title}. ` : ""}Open a picture to see it large.`;
  const page = paged(one("#images .pager"), rows, STUDIES_ON_A_PAGE, address.get("page"));
  one("#studies").replaceChildren(...page.map(row => studyCard(board, row, shown, view.score, false)));
  drawOpenStudy(board, rows, address.get("open"), view.score);
}
