// One study: its pictures, its reference, and what each run made of it.

const LOST = "!";
let jpegs;
const jpeg = number => (jpegs ??= one("#pictures").textContent.split("\n"))[number];

function picture(number, alt) {
  if (!jpeg(number) || jpeg(number) === LOST) return null;
  return element("img", {src: `data:image/jpeg;base64,${jpeg(number)}`, alt});
}

function views(board, row) {
  const absent = text => element("span.absent", {}, text), numbers = board.pictures[row].filter(jpeg);
  if (!numbers.length) return [absent("This page holds no picture of it")];
  return numbers.map(number => picture(number, board.ids[row]) ?? absent("The image cannot be read"));
}

/** The words of `text`, marked where they match. As in the metrics, a word of the reference matches once. */
function markedWords(board, text, reference) {
  const unused = new Map();
  for (const token of reference.split(/\s+/).flatMap(word => board.tokensOf(word))) {
    unused.set(token, (unused.get(token) ?? 0) + 1);
  }
  const take = token => unused.get(token) > 0 && unused.set(token, unused.get(token) - 1);
  const parts = [];
  for (const word of text.split(/\s+/)) {
    const last = parts.at(-2);
    if (!board.tokensOf(word).filter(take).length) parts.push(word, " ");
    else if (last instanceof Element) last.append(` ${word}`);
    else parts.push(element("mark", {}, word), " ");
  }
  return parts;
}

function markedConcepts(board, text, reference) {
  const ours = codesOf(text), theirs = codesOf(reference);
  const chip = (code, kind, ...before) => link(`a.concept${kind}`, {concept: code}, before, board.inWords(code));
  const kind = code => (reference === null ? "" : theirs.includes(code) ? ".right" : ".wrong");
  const missed = theirs.filter(code => !ours.includes(code)).map(code => chip(code, ".missed", "missed: "));
  return [ours.length ? ours.map(code => chip(code, kind(code))) : element("small", {}, "No concept "), missed].flat();
}

function marked(board, text, reference) {
  if (board.concepts) return markedConcepts(board, text, reference);
  return reference === null ? text : markedWords(board, text, reference);
}

/** Each seed of each system, with its text and score for a study. */
function outputsOf(board, row, systems, score) {
  return systems.flatMap(system => system.seeds.map((seed, number) => ({
    system,
    seed: system.seeds.length > 1 ? ` seed ${seed.seed}` : "",
    text: board.texts[seed.texts[row]],
    value: score ? board.scoreOf(score, system, number, row) : null,
    isFallback: seed.fallbacks.includes(row),
    neighbours: (seed.neighbours[row] ?? []).map(([neighbour, similarity]) => {
      const [id, text, [pictureNumber]] = board.neighbours[neighbour];
      return {id, similarity, pictureNumber, text: board.texts[text]};
    }),
  })));
}

function neighbourList(board, neighbours, isOpen) {
  return element("details.neighbours", {open: isOpen},
    element("summary", {}, counted(neighbours.length, "nearest training study", "nearest training studies")),
    neighbours.map(({id, similarity, pictureNumber, text}) => element("div", {},
      picture(pictureNumber, id),
      element("p", {}, element("small", {}, `${id}, similarity ${similarity.toFixed(2)}`), board.inWords(text)))));
}

/** `isLarge` gives the form for the dialog, in which neighbours have their captions. */
function studyCard(board, row, systems, score, isLarge) {
  const id = board.ids[row], reference = board.reference(row);
  const outputs = outputsOf(board, row, systems, score), values = outputs.map(output => output.value);
  const best = new Set(values.map(points)).size > 1 ? points(Math.max(...values)) : null;
  // An open list of neighbours would push many runs out of sight.
  const firstToRetrieve = outputs.length <= 3 && outputs.find(output => output.neighbours.length);
  const badge = (isShown, text) => isShown && element("span.badge", {}, text);
  const choice = element("input", {
    type: "checkbox",
    id: `${isLarge ? "large" : "small"}-choice-${row}`,
    checked: chosen.has(id),
    onchange: () => { if (!chosen.delete(id)) chosen.add(id); go({}, true); },
  });

  function line(output) {
    const {system, seed, text, value, neighbours} = output, nearest = neighbours[0];
    const small = !isLarge && nearest && picture(nearest.pictureNumber, `Nearest training study: ${nearest.id}`);
    return element("div.output", {},
      runName(system, element("small", {}, seed)),
      element("p", {}, marked(board, text, reference), " ", badge(output.isFallback, "answered by its fallback")),
      element(points(value) === best ? "span.value.best" : "span.value", {}, score ? points(value) : ""),
      small ? link("a.nearest", {open: id}, small) : element("span.nearest"),
      isLarge && neighbours.length > 0 && neighbourList(board, neighbours, output === firstToRetrieve));
  }

  const pictures = isLarge ? element("div.views", {}, views(board, row)) : link("a.views", {open: id}, views(board, row));
  if (!isLarge) pictures.id = `views-${row}`;
  return element("article.study", {}, pictures, element("div", {},
    element("header", {},
      element("span.id", {}, id),
      badge(board.shared.has(row), "case or image in training"),
      badge(board.repeated.has(row), "reference in training"),
      element("label", {}, choice, " Choose")),
    reference !== null && element("div.output.reference", {},
      element("span", {}, "Reference"), element("p", {}, marked(board, reference, null))),
    outputs.map(line)));
}

/** The chosen studies with a line for each text, which suits both a spreadsheet and a page. */
function exampleTable(board, rows, systems, score) {
  const lines = row => [
    ...(board.references ? [["reference", board.reference(row), null]] : []),
    ...outputsOf(board, row, systems, score).map(of => [of.system.label + of.seed, of.text, of.value]),
  ].map(([source, text, value]) => [board.ids[row], source, board.inWords(text), ...(score ? [value] : [])]);
  return {header: ["id", "run", "text", ...(score ? [score.title] : [])], rows: rows.flatMap(lines)};
}

function examplesAsLatex({rows}, score, split) {
  const lines = [...Map.groupBy(rows, ([id]) => id)].flatMap(([id, ofStudy], number) => [
    ...(number ? ["    \\hline"] : []),
    latexRow([`\\multicolumn{${ofStudy[0].length - 1}}{l}{\\textbf{${latexText(id)}}}`]),
    ...ofStudy.map(([, ...cells]) => latexRow(cells.map(latexCell))),
  ]);
  const caption = `Examples from ${split}${score ? `, with ${score.title} x100` : ""}.`;
  return latexTable(`p{0.18\\linewidth}p{0.62\\linewidth}${score ? "r" : ""}`, lines, caption);
}
