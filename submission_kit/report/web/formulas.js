// The score of a sum of per-image statistics, by the names in `evaluator.results.scores.FORMULAS`.
// A test holds each to its Python original.

const total = numbers => numbers.reduce((sum, number) => sum + number, 0);
const mean = numbers => total(numbers) / numbers.length;
const ratio = (numerator, denominator) => (denominator === 0 ? 0 : numerator / denominator);

function meanRatio(sums) {
  const half = sums.length / 2;
  return mean(sums.slice(0, half).map((sum, column) => ratio(sum, sums[half + column])));
}

// The matches of each order, the candidate's n-grams of each order, and the reference's length.
const corpusBleu = order => sums => {
  const guarded = (numerator, denominator) => (numerator + 1e-15) / (denominator + 1e-9);
  const product = sums.slice(0, order).reduce((so, matches, n) => so * guarded(matches, sums[4 + n]), 1);
  return product ** (1 / order) * Math.exp(Math.min(1 - 1 / guarded(sums[4], sums[8]), 0));
};

// Counts come in pairs, the candidate's and then the reference's: lengths, function words, and for
// each of four stages the matched content and function words. Then chunks, and matched words.
function corpusMeteor(sums) {
  const alpha = 0.85, beta = 0.2, gamma = 0.6, delta = 0.75;
  const matches = column => total([1, 0.6, 0.8, 0.6].map((weight, stage) => weight * sums[4 + 4 * stage + column]));
  const [precision, recall] = [0, 1].map(side => ratio(
    delta * matches(side) + (1 - delta) * matches(2 + side),
    delta * (sums[side] - sums[2 + side]) + (1 - delta) * sums[2 + side]));
  const fMean = ratio(precision * recall, alpha * precision + (1 - alpha) * recall);
  return fMean * (1 - gamma * ratio(sums[20], (sums[21] + sums[22]) / 2) ** beta);
}

const FORMULAS = {
  mean_ratio: meanRatio,
  meteor: corpusMeteor,
  ...Object.fromEntries([1, 2, 3, 4].map(order => [`bleu_${order}`, corpusBleu(order)])),
};
