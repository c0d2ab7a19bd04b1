// Works out how many tokens were streamed, and checks the provider's claims against the text, as
// tokenpace's `analysis/tokens.py` and `analysis/claims.py` do, which explain each threshold.

// A token count above this multiple of the visible text implies hidden reasoning.
const HIDDEN_REASONING_RATIO = 1.6;
const UNSENT_MARKERS = 10;

function countQuirks(model, quirks) {
  const rows = quirks.counts.filter(([pattern]) => RegExp(pattern, "i").test(model ?? ""));
  return Object.assign({}, ...rows.map(([, row]) => row));
}

function holdsUncountedReasoning({ usage, answer, reasoning, first, last, abridged }, output) {
  const seen = answer.most + reasoning.most;
  if (abridged) return !usage.output || !reasoning.chars || output > 1.1 * seen;
  const unseenTookTime = first.ms > ((output - seen) * (last.ms - first.ms)) / Math.max(seen, 1) / 2;
  return output > HIDDEN_REASONING_RATIO * seen && (reasoning.chars || output > answer.chars || unseenTookTime);
}

/** Takes the provider's counts as they are. `allSent` rules out uncounted reasoning. */
function streamed(facts, allSent = false) {
  const { usage, answer, reasoning, first, firstAnswer, abridged } = facts;
  const estimated = !usage.output;
  const output = usage.output || answer.estimate + reasoning.estimate;
  let counted = estimated ? 0 : (usage.reasoning ?? 0);
  const rest = output - counted;
  const tooMuch = (rest + 1 < answer.events && answer.events <= output) || answer.estimate > HIDDEN_REASONING_RATIO * rest;
  if (tooMuch && output <= HIDDEN_REASONING_RATIO * answer.most && !reasoning.chars && !abridged) counted = 0;
  if (!counted && !allSent && holdsUncountedReasoning(facts, output)) return { output, estimated, hidden: true };

  const factor = rest >= 20 && answer.chars ? Math.min(HIDDEN_REASONING_RATIO, 1.2 * Math.max(rest / answer.most, 1)) : HIDDEN_REASONING_RATIO;
  const isPartial = counted > 0 && (abridged || counted > factor * reasoning.most);
  const hidden = isPartial && counted > 1.1 * reasoning.most;
  const answerOnly = isPartial && (hidden || firstAnswer !== null);
  const [tokens, start, texts] = answerOnly ? [rest, firstAnswer, [answer]] : [output, first, [answer, reasoning]];
  if (!start || tokens <= 0) return { output, estimated, hidden };
  const spare = tokens - sum(texts.map((text) => text.events));
  let inFirstRead = (tokens * start.chars) / Math.max(sum(texts.map((text) => text.chars)), 1);
  const possible = [start.running - (answerOnly ? counted : 0), start.running].filter((k) => k > 0 && k <= tokens);
  if (possible.length) [inFirstRead] = possible.sort((a, b) => Math.abs(a - inFirstRead) - Math.abs(b - inFirstRead));
  else if (!estimated && [0, 1].includes(spare)) inFirstRead = start.events;
  return { output, estimated, hidden, tokens, inFirstRead, start, answerOnly };
}

/** Reasoning that was rounded away passes for answer tokens. Null if the count may stand. */
function despiteRounding({ usage, answer, reasoning, firstAnswer: start, abridged }, { output, answerOnly }, quirks) {
  const [counted, step] = [usage.reasoning, quirks.reasoning_step];
  const mayBeRounded = counted % step === 0 && (counted ? answerOnly : quirks.always_rounds && (abridged || !reasoning.chars));
  const rest = output - counted;
  const unsent = rest - answer.events;
  if (!mayBeRounded || !start || unsent <= 1) return null;
  if (hasOneTokenPerEvent(answer) && unsent <= step + 2 * UNSENT_MARKERS) {
    return { output, hidden: counted > 0 || unsent > UNSENT_MARKERS, tokens: answer.events, inFirstRead: start.events, start, answerOnly: true };
  }
  return (quirks.always_rounds || rest > 1.2 * answer.most) && step > 0.1 * rest ? { output, hidden: true } : null;
}

function mostByAnyTokenizer(text) {
  if (text.chars > 8 * text.estimate) return text.chars;
  return (hasOneTokenPerEvent(text) ? HIDDEN_REASONING_RATIO : 2.2) * text.most;
}

function hadTimeFor(unseen, seen, { first, firstAnswer, last, longestGap, answer }) {
  const start = firstAnswer ?? first;
  const span = Math.max(last.ms - start.ms - longestGap, 0);
  return start.ms + longestGap >= ((hasOneTokenPerEvent(answer) ? 0.8 : 0.5) * unseen * span) / Math.max(seen, 1);
}

function checkedTokens(facts, quirks) {
  const found = streamed(facts);
  if (found.estimated) return found;
  const corrected = despiteRounding(facts, found, quirks);
  if (corrected || (!found.tokens && (facts.abridged || facts.usage.reasoning))) return corrected ?? found;
  const texts = found.answerOnly ? [facts.answer] : [facts.answer, facts.reasoning];
  const [claimed, seen] = [found.tokens || found.output, sum(texts.map((text) => text.most))];
  if (claimed > sum(texts.map(mostByAnyTokenizer)) + UNSENT_MARKERS) {
    const possible = hadTimeFor(claimed - seen, seen, facts);
    return { output: found.output, hidden: possible || found.answerOnly, overcounted: !possible };
  }
  return !found.tokens && (quirks.dense_tokenizer || claimed <= seen + UNSENT_MARKERS) ? streamed(facts, true) : found;
}

/** Whether a server's speed is over twice what arrived, and the network cannot be the reason. */
function outrunsStream(serverTps, { firstAnswer, last, answer, reads, burstShare, longestGap }, found) {
  const start = found.start ?? firstAnswer;
  const span = last.ms - start?.ms;
  const evenly = reads >= 10 && burstShare < Math.max(0.25, 50 / span);
  if (!(span > 0) || (found.tokens && !found.answerOnly && !evenly)) return false;
  const later = found.tokens ? found.tokens - found.inFirstRead : answer.most * (1 - start.chars / Math.max(answer.chars, 1));
  const stall = Math.max((longestGap < span ? longestGap : 0) - span / reads, 0);
  return serverTps * (span - stall) > 2000 * later;
}
