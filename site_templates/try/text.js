// Reduces a reply's pieces of text to facts, as tokenpace's `measure/http` package does, which
// explains each threshold. `quirks` holds the tables of its `quirks.py`.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const joined = (pieces) => pieces.map((piece) => piece.text).join("");
const charsIn = (pieces) => lengthOf(joined(pieces));
const hasOneTokenPerEvent = (text) => text.estimate <= 1.35 * text.events;
const sizedText = (chars, events, estimate) => ({ chars, events, estimate, most: Math.max(estimate, events) });
const textWithout = (whole, part) => sizedText(...["chars", "events", "estimate"].map((key) => Math.max(whole[key] - part[key], 0)));

function textOf(pieces) {
  const estimate = joined(pieces).match(/ ?[A-Za-z]{1,9}| ?[0-9]{1,3}| ?\S|\s/gu)?.length ?? 0;
  return sizedText(charsIn(pieces), pieces.length, estimate);
}

/** If each event repeats all the text so far, keeps only the new part of each. */
function newParts(pieces) {
  const soFar = { true: "", false: "" };
  const pairs = pieces.map((piece) => {
    const before = soFar[piece.reasoning];
    soFar[piece.reasoning] = piece.text;
    return [before, piece];
  });
  const opening = pairs.slice(0, 64);
  const grown = opening.filter(([before, { text }]) => before && before.length < text.length);
  if (grown.length < 3 || !opening.every(([before, { text }]) => text.startsWith(before))) return pieces;
  return pairs
    .map(([before, piece]) => ({ ...piece, text: piece.text.slice(piece.text.startsWith(before) ? before.length : 0) }))
    .filter((piece) => piece.text);
}

/** Marks all text up to a closing tag such as </think> as reasoning. */
function markTaggedReasoning(pieces, quirks) {
  const content = joined(pieces.filter((piece) => !piece.reasoning));
  const opened = Object.entries(quirks.thinkTags).find(([opening]) => content.trimStart().startsWith(opening));
  const closing = opened?.[1] ?? quirks.loneClosingTag;
  const close = content.indexOf(closing);
  if (close < 0 && !opened) return pieces;
  let left = content.length - (close < 0 ? 0 : content.slice(close + closing.length).trimStart().length);
  return pieces.flatMap((piece) => {
    if (piece.reasoning || left <= 0) return piece;
    let [thought, answer] = [piece.text.slice(0, left), piece.text.slice(left)];
    if (answer && !thought.trim()) [thought, answer] = ["", piece.text];
    left -= piece.text.length;
    return [{ ...piece, text: thought, reasoning: true }, { ...piece, text: answer }].filter((part) => part.text);
  });
}

const outputOf = (reply) => markTaggedReasoning(newParts(reply.pieces), reply.quirks);

function repeatedShare(whole) {
  const text = whole.slice(-4096);
  if (text.length < 256) return 0;
  const starts = Array.from({ length: 16 }, (_, n) => Math.floor(((text.length - 32) * (n + 1)) / 16));
  return starts.filter((at) => text.indexOf(text.slice(at, at + 32)) < at).length / 16;
}

/** Whether `count` includes the early text, or null if the later events cannot show that. */
function isCounted(early, whole, count) {
  const rest = textWithout(whole, early);
  if (!count || !hasOneTokenPerEvent(rest)) return null;
  const spare = count - rest.events;
  if ([0, 1].includes(spare) && 2 * spare < early.most) return false;
  return (early.most / 2 <= spare && spare <= early.most + 2) || null;
}

/** Finds a notice or keep-alive spaces before the output, which then starts at `place`. */
function earlyText(pieces, whole, count) {
  const visible = pieces.find((piece) => /[^\s\0-\x1f\x7f\u200b-\u200f\u2060]/.test(piece.text));
  if (!visible) return null;
  const blanks = pieces.findIndex((piece) => piece.at === visible.at);
  const splitAt = (verdict, place) => ({ verdict, place, text: textOf(pieces.slice(0, place)) });
  const meanGap = (place) => (pieces.at(-1).at - pieces[place].at) / (pieces.length - place);
  const waited = (place) => pieces[place].at - pieces[0].at;

  const gaps = pieces.slice(blanks + 1, blanks + 64).map((piece, n) => piece.at - pieces[blanks + n].at);
  const longest = Math.max(0, ...gaps);
  const pauses = longest < 100 ? [] : [gaps.findLastIndex((gap) => gap >= Math.max(100, longest / 4)), gaps.indexOf(longest)];
  let unclear = null;
  for (const n of pauses.filter((one) => gaps[one] >= 10 * meanGap(blanks + one + 1))) {
    const early = splitAt("unclear", blanks + n + 1);
    const counted = isCounted(early.text, whole, count);
    if (counted === false) return { ...early, verdict: "uncounted" };
    const isShort = early.text.chars < Math.min(whole.chars / 2, 200);
    if (counted === null && isShort && waited(early.place) > 5 * pieces[0].at && !pieces[0].reasoning) unclear = early;
  }
  if (blanks && count && whole.events - count >= Math.max(blanks - 1, 1)) return splitAt("uncounted", blanks);
  if (blanks && waited(blanks) > Math.max(3 * blanks * meanGap(blanks), 25)) return splitAt("blank", blanks);
  return unclear;
}

function readAt(at, among) {
  const together = among.filter((piece) => piece.at === at);
  return { ms: at, chars: charsIn(together), events: together.length, running: together.at(-1).running };
}

/** The facts that change if the reply starts only after its early text. */
function startingAfter(early, pieces, facts) {
  const next = pieces[early.place];
  const first = readAt(next.at, pieces);
  const wasAnswer = facts.firstAnswer?.ms < first.ms;
  const changed = { first, openingShare: 0, longestGap: 0 };
  if (early.verdict === "uncounted") {
    const kind = facts.reasoning.chars && !wasAnswer ? "reasoning" : "answer";
    changed[kind] = textWithout(facts[kind], early.text);
  } else {
    first.chars += early.text.chars;
    first.events += early.text.events;
  }
  if (facts.firstAnswer?.ms <= first.ms) changed.firstAnswer = wasAnswer && next.reasoning ? null : first;
  return changed;
}

function factsOf(reply) {
  const { usage } = reply;
  const pieces = outputOf(reply);
  const [answer, thoughts] = [false, true].map((kind) => pieces.filter((piece) => piece.reasoning === kind));
  const worded = answer.find((piece) => !(usage.reasoning || thoughts.length) || piece.text.trim()) ?? answer[0];
  const later = pieces.filter((piece) => piece.at > pieces[0].at);
  let [most, inside, oldest, longestGap] = [0, 0, 0, 0];
  pieces.forEach((piece, n) => {
    inside += lengthOf(piece.text);
    while (piece.at - pieces[oldest].at > 25) inside -= lengthOf(pieces[oldest++].text);
    most = Math.max(most, inside);
    longestGap = Math.max(longestGap, piece.at - (pieces[n - 1] ?? piece).at);
  });
  const facts = {
    usage,
    abridged: reply.abridged,
    first: readAt(pieces[0].at, pieces),
    firstAnswer: worded ? readAt(worded.at, answer) : null,
    last: readAt(pieces.at(-1).at, pieces),
    reads: new Set(pieces.map((piece) => piece.at)).size,
    burstShare: most / charsIn(pieces),
    openingShare: charsIn(later.filter((piece) => piece.at - pieces[0].at <= 25)) / Math.max(charsIn(later), 1),
    longestGap,
    answer: textOf(answer),
    reasoning: textOf(thoughts),
    wordless: !/[\p{L}\p{N}\u{1f300}-\u{1faff}]/u.test(joined(pieces)),
    repeatedShare: repeatedShare(joined(pieces)),
  };
  const whole = sizedText(charsIn(pieces), pieces.length, facts.answer.estimate + facts.reasoning.estimate);
  const early = earlyText(pieces, whole, usage.output && usage.output - (thoughts.length ? 0 : (usage.reasoning ?? 0)));
  if (!early) return facts;
  return { ...facts, ...(early.verdict === "unclear" ? { hasEarlyText: true } : startingAfter(early, pieces, facts)) };
}
