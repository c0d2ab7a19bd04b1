// Sends one timed request. The key goes to `endpoint.url`, and nowhere else.

const TICK_MS = 5;

/** Records when this page stalls, so that a stall is not mistaken for the provider's latency. */
function watchLag() {
  const stalls = [];
  let last = performance.now();
  const timer = setInterval(() => {
    const now = performance.now();
    if (now - last > 2 * TICK_MS) stalls.push([last + TICK_MS, now]);
    last = now;
  }, TICK_MS);
  return {
    stop() {
      clearInterval(timer);
      stalls.push([last + TICK_MS, performance.now()]);
    },
    at: (moment) => Math.max(0, ...stalls
      .filter(([start, end]) => start <= moment && moment <= end + 2 * TICK_MS)
      .map(([start, end]) => Math.min(end, moment) - start)),
  };
}

/** `asked` is null for a visitor's own prompts, whose replies may have any length. */
async function send({ endpoint, key, messages, asked, tables, signal, onRead = () => {} }) {
  const body = JSON.stringify({
    model: endpoint.model,
    messages,
    stream: true,
    [endpoint.capField]: endpoint.outputTokens,
    ...(endpoint.streamOptions && { stream_options: { include_usage: true } }),
    ...(asked && endpoint.forced),
    ...endpoint.body,
  });
  const headers = { ...endpoint.headers, "content-type": "application/json" };
  if (key) headers[endpoint.keyHeader] = endpoint.keyHeader === "authorization" ? `Bearer ${key}` : key;
  const deadline = AbortSignal.timeout(endpoint.timeoutMs);
  const options = { method: "POST", headers, body, signal: AbortSignal.any([signal, deadline]) };
  const lag = watchLag();
  const t0 = performance.now();
  let response, exchange;
  try {
    // A redirect would carry the key to an address that the visitor has not seen.
    response = await fetch(endpoint.url, { ...options, redirect: "error", credentials: "omit" });
    exchange = new Exchange(response.status, endpoint.outputTokens, tables);
    for (const reader = response.body?.getReader(); reader; ) {
      const { value } = await reader.read();
      if (!value || exchange.body(performance.now() - t0, value)) {
        reader.cancel().catch(() => {});
        break;
      }
      // The reply has ended without token counts, which may still follow.
      if (exchange.reply.ended) setTimeout(() => reader.cancel().catch(() => {}), 250);
      onRead(exchange.reply);
    }
  } catch {
    signal.throwIfAborted();
    // A browser does not say why a request failed. If no response came, CORS is the usual cause.
    if (!response && !deadline.aborted) throw new Refusal("try.unreachable");
    exchange ??= new Exchange(200, 0, tables);
    if (deadline.aborted && !exchange.reply.ended) exchange.reply.fail({ kind: "timeout", message: "" });
  } finally {
    lag.stop();
  }
  const endMs = performance.now() - t0;
  const reply = exchange.close();
  return {
    ...figuresOf(reply, endMs, asked, tables.metrics, (ms) => lag.at(t0 + ms)),
    reply,
    simulated: Boolean(response?.headers.has("x-tokenpace-simulated")),
  };
}
