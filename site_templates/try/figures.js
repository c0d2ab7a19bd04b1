// Computes a reply's figures and flags with the formulas of tokenpace's `analysis` package, which
// explains each threshold. An unknown figure is null. The tests run the same streams through both.

// A token count above this multiple of the visible text implies hidden reasoning.
const HIDDEN_REASONING_RATIO = 1.6;
const MAX_UNCONFIRMED_TPS = 20_000;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const charsIn = (pieces) => sum(pieces.map((piece) => lengthOf(piece.text)));
const noFigures = (metrics) => Object.fromEntries(Object.keys(metrics).map((name) => [name, null]));

function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Marks all text up to </think> as reasoning. */
function markTaggedReasoning(pieces) {
  const content = pieces.filter((piece) => !piece.reasoning).map((piece) => piece.text).join("");
  const close = content.indexOf("</think>");
  if (close < 0 && !content.trimStart().startsWith("<think>")) return pieces;
  let left = content.length - (close < 0 ? 0 : content.slice(close + 8).trimStart().length);
  return pieces.flatMap((piece) => {
    if (piece.reasoning || left <= 0) return piece;
    let [thought, answer] = [piece.text.slice(0, left), piece.text.slice(left)];
    if (answer && !thought.trim()) [thought, answer] = ["", piece.text];
    left -= piece.text.length;
    return [{ ...piece, text: thought, reasoning: true }, { ...piece, text: answer }].filter((part) => part.text);
  });
}

function factsOf(reply) {
  const pieces = markTaggedReasoning(reply.pieces);
  const answer = pieces.filter((piece) => !piece.reasoning);
  const readAt = (at, among) => {
    const together = among.filter((piece) => piece.at === at);
    return { ms: at, chars: charsIn(together), events: together.length, running: together.at(-1).running };
  };
  const textOf = (own) => {
    const joined = own.map((piece) => piece.text).join("");
    const estimate = joined.match(/ ?[A-Za-z]{1,9}| ?[0-9]{1,3}| ?\S|\s/gu)?.length ?? 0;
    return { chars: charsIn(own), events: own.length, estimate, most: Math.max(estimate, own.length) };
  };
  const worded = answer.find((piece) => !reply.usage.reasoning || piece.text.trim()) ?? answer[0];
  const later = pieces.filter((piece) => piece.at > pieces[0].at);
  let [most, inside, oldest] = [0, 0, 0];
  for (const piece of pieces) {
    inside += lengthOf(piece.text);
    while (piece.at - pieces[oldest].at > 25) inside -= lengthOf(pieces[oldest++].text);
    most = Math.max(most, inside);
  }
  return {
    usage: reply.usage,
    first: readAt(pieces[0].at, pieces),
    firstAnswer: worded ? readAt(worded.at, answer) : null,
    last: readAt(pieces.at(-1).at, pieces),
    reads: new Set(pieces.map((piece) => piece.at)).size,
    burstShare: most / charsIn(pieces),
    openingShare: charsIn(later.filter((piece) => piece.at - pieces[0].at <= 25)) / Math.max(charsIn(later), 1),
    answer: textOf(answer),
    reasoning: textOf(pieces.filter((piece) => piece.reasoning)),
  };
}

/** Works out how many tokens were streamed, and the read at which they started. */
function streamed({ usage, answer, reasoning, first, firstAnswer, last }) {
  const estimated = !usage.output;
  const output = usage.output || answer.estimate + reasoning.estimate;
  let counted = estimated ? 0 : (usage.reasoning ?? 0);
  const rest = output - counted;
  const tooMuch = (rest + 1 < answer.events && answer.events <= output) || answer.estimate > HIDDEN_REASONING_RATIO * rest;
  if (tooMuch && output <= HIDDEN_REASONING_RATIO * answer.most && !reasoning.chars) counted = 0;

  const seen = answer.most + reasoning.most;
  const unseenTookTime = first.ms > ((output - seen) * (last.ms - first.ms)) / Math.max(seen, 1) / 2;
  const holdsMore = output > HIDDEN_REASONING_RATIO * seen && (reasoning.chars || output > answer.chars || unseenTookTime);
  if (!counted && holdsMore) return { output, estimated, hidden: true };

  const factor = rest >= 20 && answer.chars ? Math.min(HIDDEN_REASONING_RATIO, 1.2 * Math.max(rest / answer.most, 1)) : HIDDEN_REASONING_RATIO;
  const hidden = counted > factor * reasoning.most;
  const [tokens, start, texts] = hidden ? [rest, firstAnswer, [answer]] : [output, first, [answer, reasoning]];
  if (!start || tokens <= 0) return { output, estimated, hidden };
  const spare = tokens - sum(texts.map((text) => text.events));
  let inFirstRead = (tokens * start.chars) / Math.max(sum(texts.map((text) => text.chars)), 1);
  const possible = [start.running - (hidden ? counted : 0), start.running].filter((k) => k > 0 && k <= tokens);
  if (possible.length) [inFirstRead] = possible.sort((a, b) => Math.abs(a - inFirstRead) - Math.abs(b - inFirstRead));
  else if (!estimated && [0, 1].includes(spare)) inFirstRead = start.events;
  return { output, estimated, hidden, tokens, inFirstRead, start };
}

/** Finds the server's own timings. A missing field is NaN, so any sum that uses it is NaN too. */
function serverTiming(reported) {
  const get = (path, factor = 1) => (reported[path] ?? NaN) * factor;
  const span = (ttft, e2e) => ({ ttft, decode: e2e - ttft, e2e });
  const steps = (ttft, decode) => ({ ttft, decode, e2e: ttft + decode });
  const queued = (place, totalOmitsQueue) => {
    const [queue, prompt, decode, total] = ["queue", "prompt", "completion", "total"].map((n) => get(`${place}.${n}_time`, 1000));
    return { ttft: prompt + (queue || 0), decode, e2e: total + ((totalOmitsQueue && queue) || 0) };
  };
  const azure = (name) => reported[`latency_checkpoint.${name}_ms`] ?? get(`usage.latency_checkpoint.${name}_ms`);
  const [first, latency] = [get("usage.time_to_first_token", 1000), get("usage.total_latency", 1000)];
  const whole = (get("usage.end_time") - get("usage.start_time")) * 1000;
  const sources = [
    { ttft: first, decode: (whole || latency) - first, e2e: latency || whole, tps: get("usage.completion_tokens_after_first_per_sec") || NaN },
    steps(get("timings.prompt_ms"), get("timings.predicted_ms")),
    queued("time_info", false),
    queued("usage", true),
    span(get("perf_metrics.server-time-to-first-token", 1000), get("perf_metrics.server-processing-time", 1000)),
    { ...span(azure("service_ttft"), azure("service_ttlt")), decode: azure("engine_ttlt") - azure("engine_ttft") || azure("service_ttlt") - azure("service_ttft") },
    steps(get("metrics.time_to_first_token_ms") + (get("metrics.queue_time_ms") || 0), get("metrics.generation_time_ms")),
    steps(get("stats.response_tokens.time_to_first_token_in_ms"), (get("stats.response_tokens.token_to_token_time_in_ms") || NaN) * ((get("usage.completion_tokens") || NaN) - 1)),
    span(get("nvext.timing.ttft_ms"), get("nvext.timing.total_time_ms")),
    { e2e: get("metrics.latencyMs") },
  ];
  return sources.find((timing) => !Object.values(timing).every(Number.isNaN));
}

function isImpossible(timing, server, { usage, first }, endMs) {
  const exceeds = (claimed, waited) => claimed !== null && !(claimed >= 0 && claimed <= waited * 1.02 + 5);
  const decode = server.output_tps ? (1000 * Math.max((usage.output || 1) - 1, 0)) / server.output_tps : null;
  return exceeds(server.ttft_ms, first.ms) || exceeds(server.e2e_ms, endMs) || exceeds(decode, endMs - server.ttft_ms)
    || timing.decode < 0 || server.output_tps > 100 * MAX_UNCONFIRMED_TPS;
}

function isTooFast(timing, speed, clientTps, { usage, reads, burstShare }) {
  if (usage.output > 1 && speed * timing.decode > 3000 * (usage.output - 1)) return true;
  return reads >= 10 && burstShare < 0.25 && speed > 20 * (clientTps || speed);
}

function isBurst({ reads, burstShare, openingShare, first, last }, tokens, output, clientTps, serverTps) {
  if (tokens < 2) return false;
  if (reads < 2 || clientTps === null) return reads < 2 || burstShare > 0.8;
  const span = last.ms - first.ms;
  const crowded = burstShare > 0.8 || openingShare > Math.max(0.1, 125 / span, 20 / tokens)
    || (clientTps > 3000 && span < (0.05 * first.ms * tokens) / output);
  if (serverTps === null) return crowded || clientTps > MAX_UNCONFIRMED_TPS;
  const ratio = clientTps / serverTps;
  return ratio > 2 || (crowded && !(ratio > 0.8 && ratio < 1.25));
}

/**
 * `asked` holds inputTokens and outputTokens, or is null if no length was requested.
 * `metrics` is tokenpace's table of metrics, which lists the flags that withhold each one.
 */
function figuresOf(reply, endMs, asked, metrics, lagAt = () => 0) {
  const [client, server] = [noFigures(metrics), noFigures(metrics)];
  if (reply.error) return { error: reply.error, client, server, flags: [] };
  const facts = factsOf(reply);
  const { first, last, usage } = facts;
  const { output, estimated, hidden, tokens, inFirstRead, start = first } = streamed(facts);
  Object.assign(client, { ttft_ms: first.ms, first_answer_ms: facts.firstAnswer?.ms ?? null, e2e_ms: last.ms });
  if (tokens > inFirstRead && last.ms > start.ms) client.output_tps = (1000 * (tokens - inFirstRead)) / (last.ms - start.ms);
  const timing = serverTiming(reply.reported);
  if (timing) {
    const derived = usage.output > 1 && timing.decode ? (1000 * (usage.output - 1)) / timing.decode : null;
    Object.assign(server, { ttft_ms: timing.ttft || null, e2e_ms: timing.e2e || null, output_tps: timing.tps || derived });
  }

  const impossible = Boolean(timing)
    && (isImpossible(timing, server, facts, endMs) || isTooFast(timing, server.output_tps, client.output_tps, facts));
  const moves = (lagMs, figureMs) => lagMs > Math.max(25, 0.02 * figureMs);
  const lagged = moves(lagAt(first.ms), first.ms) || moves(Math.max(lagAt(start.ms), lagAt(last.ms)), last.ms - start.ms);
  const fewest = Math.min(20, 0.9 * (asked?.outputTokens ?? Infinity));
  const tooFew = (tokens || output) < fewest;
  const [low, high] = estimated && reachedCap(reply.finishReason) ? [0.5, 2] : [0.9, 1.1];
  const raised = {
    buffered: !tooFew && !lagged && isBurst({ ...facts, openingShare: start.ms === first.ms ? facts.openingShare : 0 }, tokens || output, output, client.output_tps, impossible ? null : server.output_tps),
    short_output: asked && output / asked.outputTokens < low,
    long_output: asked && output / asked.outputTokens > high,
    input_mismatch: asked && usage.input && Math.abs(usage.input / asked.inputTokens - 1) > 0.05,
    cached: usage.cached > 0.05 * (usage.input || asked?.inputTokens || 0),
    client_bound: lagged,
    server_mismatch: impossible,
    hidden_reasoning: hidden,
    estimated_tokens: estimated,
  };
  const flags = Object.keys(raised).filter((flag) => raised[flag]);
  if (tooFew) client.output_tps = null;
  if (output < fewest) server.output_tps = null;
  for (const [side, figures] of Object.entries({ client, server })) {
    for (const [name, { spoiledBy }] of Object.entries(metrics)) {
      if (flags.some((flag) => spoiledBy[side].includes(flag))) figures[name] = null;
    }
  }
  return { error: null, client, server, flags };
}
