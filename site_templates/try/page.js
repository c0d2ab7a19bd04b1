// The page itself. The key lives in its input field, and is never stored.

const DATA = JSON.parse(document.getElementById("test-data").textContent);
const byId = (id) => document.getElementById(id);
const locale = document.documentElement.lang;
const MAX_WARMUPS = 4;
const HOPELESS = ["auth", "quota", "bad_request", "rate_limit"];

const endpoint = () => DATA.endpoints.find(({ id }) => id === byId("target").value);
const mode = () => document.querySelector("[name=mode]:checked").value;
const table = () => document.querySelector(`table[data-target="${endpoint().id}"]`);

let conversation = [];
let running = null;
let keyIsFor = null;

function say(key, values = {}) {
  const text = (values.n === 1 && DATA.texts[`${key}_one`]) || DATA.texts[key];
  return text.replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(locale));
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** As on the other pages: three digits or more, and four for seconds. */
function amount(metric, value) {
  const [shown, digits] = metric === "e2e_ms" ? [value / 1000, 4] : [value, 3];
  const decimals = Math.max(digits - shown.toFixed(0).length, 0);
  return shown.toLocaleString(locale, { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

function describe({ kind, message }) {
  const key = byId("key").value.trim();
  const safe = key ? message.replaceAll(key, "…") : message;
  return [say(`cause.${kind}`), safe.slice(0, 500)].filter(Boolean).join(": ");
}

function request(messages, asked, onRead) {
  const key = byId("key").value.trim();
  if (!/^[ -~]*$/.test(key)) throw new Refusal("try.key_odd");
  return send({ endpoint: endpoint(), key, messages, asked, onRead, rules: DATA.errors, signal: running.signal });
}

/** Opens the connection and settles CORS, which a browser would count into the first figure. */
async function warmUp(messages, asked) {
  byId("status").textContent = say("try.warming");
  const result = await request(messages, asked);
  if (HOPELESS.includes(result.error?.kind)) throw new Refusal("try.failed", { cause: describe(result.error) });
  return result;
}

async function measureAll(prompts, asked, remarks) {
  const results = [];
  for (const messages of prompts) {
    byId("status").textContent = say("try.progress", { n: results.length + 1, of: prompts.length });
    await new Promise((resolve) => setTimeout(resolve, 50)); // drawing must end before timing begins
    results.push(await request(messages, asked));
    showResults(results, remarks);
    if (HOPELESS.includes(results.at(-1).error?.kind)) break;
  }
}

async function runSynthetic() {
  const asked = endpoint();
  const prompts = new Prompts(DATA.prose, asked.closing);
  let chars = Math.round(asked.inputTokens * DATA.charsAToken);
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
  const remarks = [say("try.own_prompts")];
  if (all.length > MAX_FILE_PROMPTS) remarks.push(say("try.file_cut", { n: MAX_FILE_PROMPTS, of: all.length }));
  await warmUp([{ role: "user", content: "Say hello." }], null);
  await measureAll(all.slice(0, MAX_FILE_PROMPTS), null, remarks);
}

async function runChat() {
  const content = byId("message").value.trim();
  if (!content) return;
  const messages = [...conversation, { role: "user", content }];
  const [text, figures] = [element("p", ""), element("span", "evidence")];
  const answerOf = (reply) => markTaggedReasoning(reply.pieces).filter((p) => !p.reasoning).map((p) => p.text).join("").trim();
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
  showResults([result], [say("try.own_prompts")]);
  conversation = [...messages, { role: "assistant", content: text.textContent }];
  byId("message").value = "";
}

function chatFigures({ client, flags, reply, simulated }) {
  // A conversation's own start is meant to be cached, so its TTFT stays, with the flag beside it.
  const ttft = flags.includes("client_bound") ? null : reply.pieces[0].at;
  const shown = (metric, value) => (value === null ? say("figure.none") : `${amount(metric, value)}\u00a0${say(`unit.${metric}`)}`);
  return [
    say("try.chat_figures", { ttft: shown("ttft_ms", ttft), speed: shown("output_tps", client.output_tps) }),
    ...flags.map((flag) => say(`cause.${flag}`)),
    ...(client.output_tps === null && !flags.length ? [say("cause.short_output")] : []),
    ...(conversation.length ? [] : [say("try.connecting")]),
    ...(simulated ? [say("try.simulated")] : []),
  ].join(" · ");
}

function showResults(results, remarks) {
  const attempts = results.filter(({ error }) => !error || DATA.faults[error.kind] === "provider").length;
  for (const cell of table().querySelectorAll("[data-side]")) {
    const { side, metric } = cell.dataset;
    const values = results.map((result) => result[side][metric]).filter((value) => value !== null);
    const counts = element("span", "evidence", say("figure.count", { valid: values.length, attempts }));
    if (!values.length || values.length / attempts < 0.8) {
      cell.replaceChildren(element("span", "amount none", say("figure.none")), counts);
      continue;
    }
    const figure = Object.assign(element("data", "", amount(metric, median(values))), { value: median(values) });
    cell.replaceChildren(element("span", "amount", figure, " ", element("span", "unit", say(`unit.${metric}`))), counts);
  }
  const troubles = results.flatMap(({ error, flags }) => (error ? [describe(error)] : flags.map((flag) => say(`flag.${flag}`))));
  const counted = [...new Set(troubles)].map((text) => `${troubles.filter((other) => other === text).length} × ${text}`);
  const labels = results.some((result) => result.simulated) ? [say("try.simulated")] : [];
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
    await { synthetic: runSynthetic, file: runFile, chat: runChat }[mode()]();
    byId("status").textContent = say("try.done");
  } catch (error) {
    byId("status").textContent = say("try.stopped");
    if (running.signal.aborted) return;
    const text = error instanceof Refusal ? say(error.message, error.values) : String(error);
    Object.assign(byId("trouble"), { textContent: text, hidden: false });
    byId("instead").hidden = error.message !== "try.unreachable";
  } finally {
    setRunning(null);
  }
}

function showSettings() {
  const { url, origin, command, requests, inputTokens, outputTokens } = endpoint();
  // One provider's key must not follow the visitor to the next provider.
  if (keyIsFor !== null && keyIsFor !== origin) byId("key").value = "";
  keyIsFor = origin;
  byId("endpoint").textContent = url;
  byId("instead").querySelector("code").textContent = command;
  const sent = requests + 2;
  byId("cost").textContent = say("try.cost", { n: requests, input: sent * inputTokens, output: sent * outputTokens });
  byId("start").textContent = say(mode() === "chat" ? "try.send" : "try.start");
  for (const part of document.querySelectorAll("[data-mode]")) part.hidden = part.dataset.mode !== mode();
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
addEventListener("pagehide", () => (byId("key").value = ""));
showSettings();
document.querySelector(".trial").hidden = false;
