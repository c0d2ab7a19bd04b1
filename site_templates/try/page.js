// The controls and results of the page. The API key stays in its input field and is never stored.

const DATA = JSON.parse(document.getElementById("test-data").textContent);
const byId = (id) => document.getElementById(id);
const locale = document.documentElement.lang;
const MAX_WARMUPS = 4;
// Sending another request cannot fix these failures, so they end the test.
const FATAL_FAILURES = ["auth", "quota", "bad_request", "rate_limit"];

// The endpoint and mode that the page displays. Only `showSettings` sets this, and requests use
// nothing else: a browser can change a control without an event, as when it restores a form.
let displayed = null;
let conversation = [];
let running = null;

const table = () => document.querySelector(`table[data-target="${displayed.endpoint.id}"]`);

function translate(key, values = {}) {
  const text = (values.n === 1 && DATA.texts[`${key}_one`]) || DATA.texts[key];
  return text.replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(locale));
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** Formats a figure as the other pages do: with at least three digits, or four for seconds. */
function amount(metric, value) {
  const [shown, digits] = DATA.metrics[metric].shownInSeconds ? [value / 1000, 4] : [value, 3];
  const decimals = Math.max(digits - shown.toFixed(0).length, 0);
  return shown.toLocaleString(locale, { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

function describe({ kind, message }) {
  const key = byId("key").value.trim();
  const safe = key ? message.replaceAll(key, "…") : message;
  return [translate(`cause.${kind}`), safe.slice(0, 500)].filter(Boolean).join(": ");
}

function request(messages, asked, onRead) {
  const key = byId("key").value.trim();
  if (!/^[ -~]*$/.test(key)) throw new Refusal("try.key_odd");
  return send({ endpoint: displayed.endpoint, key, messages, asked, onRead, tables: DATA, signal: running.signal });
}

/** Opens the connection and does the CORS preflight, which would otherwise add to the first TTFT. */
async function warmUp(messages, asked) {
  byId("status").textContent = translate("try.warming");
  const result = await request(messages, asked);
  if (FATAL_FAILURES.includes(result.error?.kind)) throw new Refusal("try.failed", { cause: describe(result.error) });
  return result;
}

async function measureAll(prompts, asked, remarks) {
  const results = [];
  for (const messages of prompts) {
    byId("status").textContent = translate("try.progress", { n: results.length + 1, of: prompts.length });
    await new Promise((resolve) => setTimeout(resolve, 50)); // Let the browser finish painting first.
    results.push(await request(messages, asked));
    showResults(results, remarks);
    if (FATAL_FAILURES.includes(results.at(-1).error?.kind)) break;
  }
}

async function runSynthetic() {
  const asked = displayed.endpoint;
  const prompts = new Prompts(DATA.prose, asked.closing);
  let chars = Math.round(asked.inputTokens * DATA.charsPerToken);
  const next = () => [{ role: "user", content: prompts.next(chars) }];
  for (let warmups = 0; warmups < MAX_WARMUPS; warmups++) {
    const counted = (await warmUp(next(), asked)).reply.usage.input;
    // A count that is far too low means that the server cut the prompt.
    if (!counted || chars / counted > 8) break;
    chars = Math.round((chars * asked.inputTokens) / counted);
    if (Math.abs(counted / asked.inputTokens - 1) <= 0.015) break;
  }
  await measureAll(Array.from({ length: asked.requests }, next), asked, []);
}

async function runFile() {
  const [file] = byId("file").files;
  if (!file) throw new Refusal("try.file_none");
  if (file.size > MAX_FILE_BYTES) throw new Refusal("try.file_large");
  const all = promptsIn(file.name, new Uint8Array(await file.arrayBuffer()));
  const remarks = [translate("try.own_prompts")];
  if (all.length > MAX_FILE_PROMPTS) remarks.push(translate("try.file_cut", { n: MAX_FILE_PROMPTS, of: all.length }));
  await warmUp([{ role: "user", content: "Say hello." }], null);
  await measureAll(all.slice(0, MAX_FILE_PROMPTS), null, remarks);
}

async function runChat() {
  const content = byId("message").value.trim();
  if (!content) return;
  const messages = [...conversation, { role: "user", content }];
  const [text, figures] = [element("p", ""), element("span", "evidence")];
  const answerOf = (reply) => outputOf(reply).filter((p) => !p.reasoning).map((p) => p.text).join("").trim();
  let drawn = 0;
  function draw(reply) {
    if (performance.now() - drawn < 100) return;
    drawn = performance.now();
    text.textContent = answerOf(reply) || "…";
  }
  byId("conversation").append(element("li", "user", element("p", "", content)), element("li", "", text, figures));
  const result = await request(messages, null, draw);
  text.textContent = answerOf(result.reply);
  figures.textContent = result.error ? describe(result.error) : chatFigures(result);
  if (result.error) return;
  showResults([result], [translate("try.own_prompts")]);
  conversation = [...messages, { role: "assistant", content: text.textContent }];
  byId("message").value = "";
}

function chatFigures({ client, flags, firstMs, reply, simulated }) {
  // Earlier turns are expected to be cached, so a cache hit is noted but does not withhold TTFT.
  const ttft = flags.some((flag) => flag !== "cached" && DATA.metrics.ttft_ms.spoiledBy.client.includes(flag)) ? null : firstMs;
  const shown = (metric, value) => (value === null ? translate("figure.none") : `${amount(metric, value)}\u00a0${translate(`unit.${metric}`)}`);
  return [
    translate("try.chat_figures", { ttft: shown("ttft_ms", ttft), speed: shown("output_tps", client.output_tps) }),
    ...flags.map((flag) => translate(`cause.${flag}`)),
    ...(client.output_tps === null && !flags.length ? [translate("cause.short_output")] : []),
    ...(conversation.length ? [] : [translate("try.connecting")]),
    ...(simulated ? [translate("try.simulated")] : []),
  ].join(" · ");
}

function showResults(results, remarks) {
  const attempts = results.filter(({ error }) => !error || DATA.faults[error.kind] === "provider").length;
  for (const cell of table().querySelectorAll("[data-side]")) {
    const { side, metric } = cell.dataset;
    const values = results.map((result) => result[side][metric]).filter((value) => value !== null);
    const counts = element("span", "evidence", translate("figure.count", { valid: values.length, attempts }));
    if (!values.length || values.length / attempts < 0.8) {
      cell.replaceChildren(element("span", "amount none", translate("figure.none")), counts);
      continue;
    }
    const figure = Object.assign(element("data", "", amount(metric, median(values))), { value: median(values) });
    cell.replaceChildren(element("span", "amount", figure, " ", element("span", "unit", translate(`unit.${metric}`))), counts);
  }
  const problems = results.flatMap(({ error, flags }) => (error ? [describe(error)] : flags.map((flag) => translate(`flag.${flag}`))));
  const counted = [...new Set(problems)].map((text) => `${problems.filter((other) => other === text).length} × ${text}`);
  const labels = results.some((result) => result.simulated) ? [translate("try.simulated")] : [];
  byId("remarks").replaceChildren(...[...labels, ...remarks, ...counted].map((text) => element("li", "", text)));
}

function clearResults() {
  for (const cell of document.querySelectorAll("[data-side]")) cell.textContent = "–";
  for (const id of ["remarks", "status"]) byId(id).replaceChildren();
  byId("trouble").hidden = byId("instead").hidden = true;
}

function setRunning(controller) {
  running = controller;
  for (const control of document.querySelectorAll("#start, #target, #key, #file, [name=mode]")) control.disabled = Boolean(running);
  byId("stop").hidden = !running;
}

async function start() {
  if (running) return;
  clearResults();
  setRunning(new AbortController());
  try {
    await { synthetic: runSynthetic, file: runFile, chat: runChat }[displayed.mode]();
    byId("status").textContent = translate("try.done");
  } catch (error) {
    byId("status").textContent = translate("try.stopped");
    if (running.signal.aborted) return;
    const text = error instanceof Refusal ? translate(error.message, error.values) : String(error);
    Object.assign(byId("trouble"), { textContent: text, hidden: false });
    byId("instead").hidden = error.message !== "try.unreachable";
  } finally {
    setRunning(null);
  }
}

/** Displays the endpoint and mode that the controls select, if they have changed. */
function showSettings() {
  const endpoint = DATA.endpoints.find(({ id }) => id === byId("target").value);
  const mode = document.querySelector("[name=mode]:checked").value;
  if (endpoint === displayed?.endpoint && mode === displayed.mode) return;
  // A key that was entered for one provider must not be sent to another.
  if (displayed && displayed.endpoint.origin !== endpoint.origin) byId("key").value = "";
  displayed = { endpoint, mode };
  const { url, command, requests, inputTokens, outputTokens } = endpoint;
  byId("endpoint").textContent = url;
  byId("instead").querySelector("code").textContent = command;
  const sent = requests + 2;
  byId("cost").textContent = translate("try.cost", { n: requests, input: sent * inputTokens, output: sent * outputTokens });
  byId("start").textContent = translate(mode === "chat" ? "try.send" : "try.start");
  for (const part of document.querySelectorAll("[data-mode]")) part.hidden = part.dataset.mode !== mode;
  for (const other of document.querySelectorAll("table[data-target]")) other.hidden = other !== table();
  conversation = [];
  byId("conversation").replaceChildren();
  clearResults();
}

for (const control of document.querySelectorAll("#target, [name=mode]")) control.addEventListener("change", showSettings);
byId("start").addEventListener("click", start);
byId("stop").addEventListener("click", () => running.abort());
byId("message").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  start();
});
addEventListener("pageshow", showSettings); // A browser may have restored the controls by now.
addEventListener("pagehide", () => (byId("key").value = ""));
showSettings();
document.querySelector(".trial").hidden = false;
