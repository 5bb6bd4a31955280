// One split's studies, as `browsing.py` packs them. A study is known by its row.

const boards = new Map();

function loadBoard(key) {
  if (!boards.has(key)) {
    const packed = all("script[data-board]").find(script => script.dataset.board === key).textContent;
    boards.set(key, unpack(packed).then(data => new Board(data)));
  }
  return boards.get(key);
}

async function unpack(packed) {
  if (packed.startsWith("{")) return JSON.parse(packed);
  const characters = atob(packed), bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const codesOf = text => (text ? text.split(";") : []);

class Board {
  #perStudy = new Map();

  constructor(data) {
    Object.assign(this, data);
    this.rows = [...this.ids.keys()];
    this.shared = new Set(data.shared);
    this.repeated = new Set(data.repeated);
    this.tokens = new Map(Object.entries(data.tokens));
    this.names = new Map(data.concepts?.map(([code, name]) => [code, name]));
    this.systems.forEach((system, number) => { system.number = number; });
  }

  reference(row) {
    return this.references ? this.texts[this.references[row]] : null;
  }

  /** A text as a person reads it: concepts get their names. */
  inWords(text) {
    return this.concepts ? codesOf(text).map(code => this.names.get(code) || code).join("; ") : text;
  }

  /** What the metric counts a word as. A stop word has no tokens. */
  tokensOf(word) {
    return (this.tokens.get(word) ?? word).split(" ").filter(Boolean);
  }

  /** The texts that a filter looks at: the reference, or without one every prediction. */
  searched(row) {
    if (this.references) return [this.reference(row)];
    return this.systems.flatMap(system => system.seeds.map(seed => this.texts[seed.texts[row]]));
  }

  /** A system's score on `rows`, as the mean over its seeds. Null if it covers none of them. */
  scoreOn(score, system, rows) {
    const positions = rows.map(row => score.positions[row]).filter(position => position >= 0);
    const seeds = score.systems[system.number];
    if (!seeds.length || positions.every(position => seeds[0].exceptions[position] === null)) return null;
    const sum = column => positions.reduce((so, position) => so + column[position], 0);
    return mean(seeds.map(seed => FORMULAS[score.formula](this.statistics[seed.statistics].map(sum))));
  }

  /** One seed's score for one study. Null outside a sample, or if the metric leaves it out. */
  scoreOf(score, system, seedNumber, row) {
    const position = score.positions[row], seed = score.systems[system.number][seedNumber];
    if (!seed || position < 0) return null;
    if (position in seed.exceptions) return seed.exceptions[position];
    return FORMULAS[score.formula](this.statistics[seed.statistics].map(column => column[position]));
  }

  /** A system's score for each study, as the mean over its seeds. */
  perStudy(score, system) {
    const key = `${system.number} ${score.key}`;
    if (!this.#perStudy.has(key)) {
      this.#perStudy.set(key, this.rows.map(row => {
        const values = system.seeds.map((_, seed) => this.scoreOf(score, system, seed, row));
        return values.includes(null) ? null : mean(values);
      }));
    }
    return this.#perStudy.get(key);
  }
}

/** A test for whole words and "quoted phrases", all of which must occur. A star stands for any letters. */
function wordFilter(query) {
  const terms = [...query.matchAll(/"([^"]*)"?|[^\s,"]+/g)].map(found => (found[1] ?? found[0]).trim());
  const patterns = terms.filter(Boolean).map(term => {
    const letter = "[\\p{L}\\p{N}]";
    const literal = term.replace(/[\\^$.+?()[\]{}|/]/g, "\\$&");
    const pattern = literal.replace(/\*+/g, `${letter}*`).replace(/\s+/g, "\\s+");
    return new RegExp(`(?<!${letter})${pattern}(?!${letter})`, "iu");
  });
  return text => patterns.every(pattern => pattern.test(text));
}
