// Computes a reply's figures and flags with the formulas of tokenpace's `analysis` package, which
// explains each threshold. An unknown figure is null. The tests run the same streams through both.

const MAX_UNCONFIRMED_TPS = 20_000;

const noFigures = (metrics) => Object.fromEntries(Object.keys(metrics).map((name) => [name, null]));

function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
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

function isImpossible(timing, server, { usage, first, hasEarlyText }, endMs) {
  const exceeds = (claimed, waited) => claimed !== null && !(claimed >= 0 && claimed <= waited * 1.02 + 5);
  const decode = server.output_tps ? (1000 * Math.max((usage.output || 1) - 1, 0)) / server.output_tps : null;
  return exceeds(server.ttft_ms, hasEarlyText ? endMs : first.ms) || exceeds(server.e2e_ms, endMs) || exceeds(decode, endMs - server.ttft_ms)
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

function sizeFlags(reply, { output, estimated }, asked, quirks) {
  const { input, cached, reasoning = 0 } = reply.usage;
  const isApart = reply.reported["usage.completion_tokens"] === output - reasoning;
  const uncapped = quirks.cap_leaves_out_reasoning || (isApart && output > 1.1 * asked?.outputTokens) ? reasoning : 0;
  const share = (output - uncapped) / asked?.outputTokens;
  const [low, high] = estimated && reply.reachedCap ? [0.5, 2] : [0.9, 1.1];
  const prompt = input || asked?.inputTokens || 0;
  return {
    short_output: share < low,
    long_output: share > high,
    uncapped_reasoning: asked && uncapped > 0,
    input_mismatch: asked && input && Math.abs(input / asked.inputTokens - 1) > 0.05,
    cached: cached > Math.max(0.05 * prompt, quirks.preamble_tokens, Math.min(256, prompt / 4)),
  };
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
  const quirks = countQuirks(reply.model, reply.quirks);
  const found = checkedTokens(facts, quirks);
  const { output, estimated, tokens, inFirstRead, start = first } = found;
  Object.assign(client, { ttft_ms: first.ms, first_answer_ms: facts.firstAnswer?.ms ?? null, e2e_ms: last.ms });
  if (tokens > inFirstRead && last.ms > start.ms) client.output_tps = (1000 * (tokens - inFirstRead)) / (last.ms - start.ms);
  const timing = serverTiming(reply.reported);
  if (timing) {
    const derived = usage.output > 1 && timing.decode ? (1000 * (usage.output - 1)) / timing.decode : null;
    Object.assign(server, { ttft_ms: timing.ttft || null, e2e_ms: timing.e2e || null, output_tps: timing.tps || derived });
  }

  const moves = (lagMs, figureMs) => lagMs > Math.max(25, 0.02 * figureMs);
  const lagged = moves(lagAt(first.ms), first.ms) || moves(Math.max(lagAt(start.ms), lagAt(last.ms)), last.ms - start.ms);
  const outruns = !lagged && server.output_tps !== null && outrunsStream(server.output_tps, facts, found);
  if (outruns && !tokens && !(usage.reasoning || facts.reasoning.chars || facts.abridged)) Object.assign(found, { hidden: false, overcounted: true });
  const impossible = outruns
    || (Boolean(timing) && (isImpossible(timing, server, facts, endMs) || isTooFast(timing, server.output_tps, client.output_tps, facts)));
  const blank = facts.wordless && (asked?.outputTokens ?? Infinity) >= 5;
  const fewest = Math.min(20, 0.9 * (asked?.outputTokens ?? Infinity));
  const tooFew = (tokens || output) < fewest;
  const raised = {
    buffered: !tooFew && !lagged && isBurst({ ...facts, openingShare: start.ms === first.ms ? facts.openingShare : 0 }, tokens || output, output, client.output_tps, impossible ? null : server.output_tps),
    ...sizeFlags(reply, found, asked, quirks),
    output_mismatch: found.overcounted,
    client_bound: lagged,
    server_mismatch: impossible,
    hidden_reasoning: found.hidden,
    estimated_tokens: estimated,
    blank_output: blank,
    early_text: facts.hasEarlyText,
    repetitive: facts.repeatedShare > 0.5 && !blank,
    model_changed: reply.modelChanged,
  };
  const flags = Object.keys(raised).filter((flag) => raised[flag]);
  if (tooFew) client.output_tps = null;
  if (output < fewest) server.output_tps = null;
  for (const [side, figures] of Object.entries({ client, server })) {
    for (const [name, { spoiledBy }] of Object.entries(metrics)) {
      if (flags.some((flag) => spoiledBy[side].includes(flag))) figures[name] = null;
    }
  }
  return { error: null, client, server, flags, firstMs: first.ms };
}
