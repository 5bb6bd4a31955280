// The view of concepts: how well each run detects each one.

const CONCEPTS_ON_A_PAGE = 50;

/** [F1, precision, recall], each null where it would divide by zero. */
function detection(studies, [predicted, right]) {
  const share = (part, whole) => (whole ? part / whole : null);
  return [share(2 * right, predicted + studies), share(right, predicted), share(right, studies)];
}

function drawConcepts(board, address) {
  const place = one("#concepts"), controls = one("form", place).elements, isScored = Boolean(board.references);
  const sorts = [["", "Commonest first"], ["missed", "Most often missed"], ["wrong", "Most often wrong"]];
  const sort = offer(controls.sort, sorts.slice(0, isScored ? 3 : 1), address.get("sort") ?? "");
  offer(controls.run, board.systems.map(({label}) => [label, label]), address.get("run"), Boolean(sort));
  const query = address.get("find") ?? "", run = controls.run.selectedIndex, hasWords = wordFilter(query);
  if (controls.find.value !== query) controls.find.value = query;

  const weight = ([, , studies, systems]) => {
    const [predicted, right] = systems[run];
    return {"": isScored ? studies : predicted, missed: studies - right, wrong: predicted - right}[sort];
  };
  const concepts = board.concepts.filter(([code, name]) => hasWords(`${code} ${name}`)).sort((a, b) => weight(b) - weight(a));

  function cell(studies, counts) {
    if (!isScored) return element("td", {}, thousands(counts[0]));
    const [f1, ...parts] = detection(studies, counts);
    const [precision, recall] = parts.map(part => (part === null ? "–" : Math.round(100 * part)));
    return element("td", {style: `--share: ${Math.round(30 * f1)}%`}, points(f1), element("small", {}, `P ${precision} · R ${recall}`));
  }

  one("h3", place).textContent = `${counted(concepts.length, "concept", "concepts")} on ${board.split}`;
  one("table", place).replaceChildren(
    element("tr", {},
      element("th", {}, "Concept"),
      isScored && element("th", {}, "Studies"),
      board.systems.map(system => element("th", {}, runName(system)))),
    ...paged(one(".pager", place), concepts, CONCEPTS_ON_A_PAGE, address.get("page")).map(([code, name, studies, systems]) => element("tr", {},
      element("th", {},
        link("a", {view: "images", concept: code, words: "", only: ""}, name || code), " ", element("small", {}, name && code)),
      isScored && element("td", {}, thousands(studies)),
      systems.map(counts => cell(studies, counts)))));
  one("p.note", place).textContent = !isScored ? "The number of studies for which each run predicts the concept."
    : "Each figure is the concept's F1. Precision (P) is the share of a run's predictions of it that are right, and "
      + "recall (R) the share of its studies that the run finds. Each name leads to its studies.";

  const measures = isScored ? ["F1", "precision", "recall"] : ["predicted"];
  offerExports(place, `${board.split}-concepts`, () => ({
    header: ["Concept", "Name", "Studies", ...board.systems.flatMap(({label}) => measures.map(of => `${label} ${of}`))],
    rows: concepts.map(([code, name, studies, systems]) => [
      code, name, isScored ? `${studies}` : null,
      ...systems.flatMap(counts => (isScored ? detection(studies, counts) : `${counts[0]}`)),
    ]),
    caption: `${isScored ? "Scores x100" : "Predictions"} by concept on ${board.split}.`,
  }));
}
