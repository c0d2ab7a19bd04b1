// Reads an OpenAI-compatible chat stream, as tokenpace's `protocols` package does.
// The tests run the same streams through both.

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const mapping = (value) => (isObject(value) ? value : {});
const mappings = (value) => (Array.isArray(value) ? value.filter(isObject) : []);
const string = (value) => (typeof value === "string" ? value : "");
const filled = (value) => Boolean(value) && (typeof value !== "object" || Object.keys(value).length > 0);
const lengthOf = (text) => [...text].length;

function number(value) {
  const known = typeof value === "number" || (typeof value === "string" && value.trim() !== "");
  return known && Number.isFinite(Number(value)) ? Number(value) : null;
}

function count(value) {
  const known = number(value);
  return known !== null && known >= 0 && known <= 1e9 ? Math.trunc(known) : null;
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    // Some servers send NaN and Infinity, which are not valid JSON.
    return JSON.parse(text.replace(/"(?:[^"\\]|\\.)*"|(-?Infinity|NaN)/g, (all, odd) => (odd ? "null" : all)));
  }
}

function isWholeEvent(data) {
  try {
    return data === "[DONE]" || (data.endsWith("}") && Boolean(parse(data)));
  } catch {
    return false;
  }
}

function documentOrText(text) {
  try {
    return parse(text);
  } catch {
    return text.match(/<title>([^<]*)/i)?.[1] ?? text.trim().slice(0, 300);
  }
}

function errorLevels(document) {
  const outer = mappings(document)[0] ?? mapping(document);
  return [filled(mapping(outer.error)) ? outer.error : outer, outer];
}

function errorText(document, rules) {
  const [inner, outer] = errorLevels(document);
  const detail = [inner.message, outer.error, outer.detail].find(filled) ?? document;
  const names = [inner, outer].flatMap((level) => rules.labels.map((key) => string(level[key])));
  const labels = [...new Set(names)].filter((name) => name && name !== "error");
  const text = (typeof detail === "string" ? detail : JSON.stringify(detail)).slice(0, 2000);
  return labels.length ? `${text} (${labels.join(", ")})` : text;
}

// OpenRouter passes on its upstream's error in `raw`, as text or as JSON in a string.
function upstreamCause({ raw, provider_name: name, is_byok: ownKey }, rules) {
  if (!filled(raw)) return "";
  const cause = errorText(typeof raw === "string" ? documentOrText(raw) : raw, rules);
  return `; ${string(name) || "its provider"} said: ${cause}${ownKey === true ? " (is_byok)" : ""}`;
}

function errorIn(document, status, rules) {
  const levels = errorLevels(document);
  const codes = levels.flatMap((level) => [level.status_code, level.code, level.status]);
  const code = codes.map(count).find((c) => c >= 400 && c < 600);
  const metadata = mapping(levels[0].metadata);
  const message = errorText(document, rules) + upstreamCause(metadata, rules);
  let kind = kindOfError(status ?? (code === 500 ? null : code) ?? 200, message, rules);
  if (filled(metadata.raw) && !(metadata.is_byok ?? kind !== "rate_limit")) kind = rules.onSharedKey[kind] ?? kind;
  return { kind, message: status ? `HTTP ${status}: ${message}` : message };
}

function kindOfError(status, message, rules) {
  const words = message.toLowerCase().replace(RegExp(rules.link, "g"), "").replace(/\s+/g, " ").trim();
  const mark = rules.marks.find((one) => RegExp(`^(${one.statuses})$`).test(status) && RegExp(one.words).test(words));
  return mark?.kind ?? rules.byStatus[status] ?? (status >= 500 ? "server_error" : "bad_request");
}

class Reply {
  pieces = []; // { at, text, reasoning, running }
  usage = {};
  reported = {};
  finishReason = null;
  model = null;
  modelChanged = false;
  abridged = false; // The reasoning is marked as a summary.
  ended = false;
  error = null;
  #decoder = new TextDecoder();
  #unfinished = "";
  #afterCr = false;
  #start = "";
  #stray = "";
  #name = "";
  #data = [];
  #events = 0;
  #unreadable = false;
  #now = 0;

  constructor({ errors, quirks }) {
    Object.assign(this, { rules: errors, quirks });
  }

  get reachedCap() {
    return this.quirks.capFinishes.includes(this.finishReason?.toLowerCase());
  }

  get done() {
    return (this.ended && "output" in this.usage) || this.error !== null || this.#unreadable;
  }

  fail(error) {
    this.error ??= error;
  }

  /** `at` is when the bytes arrived, in milliseconds since the request was made. */
  feed(at, bytes) {
    this.#now = at;
    const text = this.#decoder.decode(bytes, { stream: true });
    if (this.#start.length < 8192) this.#start += text;
    this.#takeText(text);
  }

  /** Decides whether the reply succeeded. Call it after the last bytes. */
  close() {
    const broken = this.#unreadable;
    this.#takeText(`${this.#decoder.decode()}\r\r`);
    if (this.#stray) this.#takePlainError(documentOrText(this.#stray));
    if (!this.#events && this.#start.trim()) this.#failAsNonStream();
    if (broken) this.fail({ kind: "bad_response", message: "" });
    if (this.#namesAnError(this.finishReason)) {
      this.fail({ kind: "stream_error", message: this.finishReason });
    }
    if (!this.pieces.length) {
      const capped = this.reachedCap;
      const thought = (this.usage.reasoning && (capped || this.ended)) || (capped && this.usage.output);
      this.fail({ kind: thought ? "no_visible_output" : (new Map(this.quirks.emptyReplyKinds).get(this.finishReason) ?? "empty"), message: "" });
    } else if (!(this.ended || this.finishReason)) {
      this.fail({ kind: "truncated", message: "" });
    }
    return this;
  }

  #takeText(text) {
    if (!text) return;
    const lines = (this.#afterCr ? text.replace(/^\n/, "") : text).split(/\r\n|\r|\n/);
    this.#afterCr = text.endsWith("\r");
    lines[0] = this.#unfinished + lines[0];
    this.#unfinished = lines.pop();
    for (const line of lines) if (!this.done) this.#takeLine(line);
  }

  #takeLine(line) {
    if (!line) {
      if (this.#data.length) this.#takeEvent(this.#name, this.#data.join("\n"));
      [this.#name, this.#data] = ["", []];
      return;
    }
    const [, field, value] = line.match(/^([^:]*):? ?(.*)$/s);
    if (field === "data") this.#data.push(value);
    else if (field === "event") this.#name = value.trim();
    else if (field === "error") this.#takeEvent("error", value.trim());
    else if (!["", "id", "retry"].includes(field)) this.#stray += `${line}\n`;
    // Some servers send no blank line after an event, so a whole document ends one too.
    if (field === "data" && this.#data.length <= 64 && isWholeEvent(this.#data.join("\n").trim())) this.#takeLine("");
  }

  #takeEvent(name, data) {
    // Only token counts may follow the end marker.
    if (this.ended) return this.#readUsageIn(mapping(documentOrText(data)));
    if (name === "error") return this.#failWith(documentOrText(data));
    if (data.startsWith("[DONE]")) {
      this.#events += 1;
      this.ended = true;
    } else if (data.trim() && !["ping", "keepalive"].includes(name)) {
      let event;
      try {
        event = mapping(parse(data));
      } catch {
        this.#unreadable = true;
        return;
      }
      this.#events += 1;
      if (filled(event.error)) return this.#failWith(event);
      const [pieces, tokens] = [this.pieces.length, this.usage.output];
      mappings(event.choices).forEach((choice) => this.#readChoice(choice));
      this.#readCommon(event);
      if (this.pieces.length > pieces && this.usage.output !== tokens) {
        this.pieces.at(-1).running = this.usage.output;
      }
    }
  }

  #failWith(document) {
    this.fail(errorIn(document, null, this.rules));
  }

  #takePlainError(document) {
    if ([mapping(document), ...mappings(document)].some((item) => filled(item.error))) this.#failWith(document);
  }

  #failAsNonStream() {
    if (/^(:|data:|event:|\0)/.test(this.#start.trimStart())) return;
    const document = documentOrText(this.#start);
    this.#takePlainError(document);
    if (filled(mapping(document).message)) this.#failWith(document);
    this.fail({ kind: "bad_response", message: string(document) });
  }

  #add(text, reasoning = false) {
    if (string(text)) this.pieces.push({ at: this.#now, text, reasoning, running: null });
  }

  #readChoice(choice) {
    const delta = mapping(choice.delta);
    const fields = Object.keys(delta).filter((field) => this.quirks.reasoningFields.includes(field));
    this.#add(fields.map((field) => this.#thoughtIn(delta[field])).find(Boolean), true);
    this.#add([delta.content, delta.refusal].find(filled));
    for (const part of mappings(delta.content)) {
      if ("thinking" in part || this.quirks.reasoningFields.includes(part.type)) this.#add(this.#thoughtIn(part), true);
      else this.#add(part.text);
    }
    for (const call of mappings(delta.tool_calls)) {
      this.#add(string(mapping(call.function).name) + string(mapping(call.function).arguments));
    }
    if (filled(choice.error)) this.#failWith(choice);
    this.#finish(choice.finish_reason);
    if (this.#namesAnError(choice.native_finish_reason)) this.#finish(choice.native_finish_reason);
    for (const holder of [delta, choice]) this.#readUsageIn(holder);
  }

  #thoughtIn(value, depth = 2) {
    if (typeof value === "string" || !depth) return string(value);
    return (Array.isArray(value) ? value : [value]).map((part) => {
      this.abridged ||= string(mapping(part).type).includes("summary");
      const inner = this.quirks.reasoningPartFields.map((field) => mapping(part)[field]).find(filled);
      return this.#thoughtIn(inner ?? string(part), depth - 1);
    }).join("");
  }

  #namesAnError(reason) {
    return RegExp(this.quirks.failedFinish).test(string(reason).toLowerCase());
  }

  #finish(reason) {
    if (!this.#namesAnError(this.finishReason)) this.finishReason = string(reason) || this.finishReason;
  }

  #nameModel(name) {
    // A stream may start with a model's alias and end with its dated name.
    this.modelChanged ||= ![null, name, name.replace(/-\d{4}-?\d\d-?\d\d$/, "")].includes(this.model);
    this.model = name;
  }

  #readCommon(event) {
    const groq = mapping(event.x_groq);
    if (string(event.model)) this.#nameModel(event.model);
    if (event.object === "error") this.#failWith(event);
    if (filled(groq.error)) this.#failWith(groq);
    for (const field of this.quirks.timingFields) this.#report(field, event[field]);
    const { prompt_n: fresh, cache_n: cached, predicted_n: output } = mapping(event.timings);
    this.#count({ input: count(fresh) === null ? null : count(fresh) + count(cached), output, cached });
    this.#readUsageIn(event);
  }

  #readUsageIn(holder) {
    for (const field of this.quirks.usageFields.filter((name) => isObject(holder[name]))) {
      const found = holder[field];
      const usage = filled(mapping(found.usage)) ? found.usage : found;
      if (this.#readCounts(usage) || field === "usage" || usage !== found) this.#report("usage", usage);
    }
  }

  #readCounts(usage) {
    const at = (path) => count(path.split(".").reduce((inner, key) => mapping(inner)[key], usage));
    const find = (name) => this.quirks.usagePaths[name].map(at).find((value) => value !== null) ?? null;
    const [input, total] = [find("input"), find("total")];
    let [output, reasoning] = [find("output"), find("reasoning")];
    const outside = input === null ? 0 : total - input - output;
    if (outside > 0 && output === null) output = outside;
    // Some providers leave reasoning out of the output count, but include it in the total.
    else if (outside > 0 && [null, outside].includes(reasoning)) [output, reasoning] = [output + outside, outside];
    this.#count({ input, output, reasoning, cached: find("cached") });
    return input !== null || output !== null;
  }

  #count(counts) {
    for (const [name, value] of Object.entries(counts)) {
      if (count(value) || (count(value) === 0 && !(name in this.usage))) this.usage[name] = count(value);
    }
  }

  #report(path, value) {
    if (isObject(value) && path.split(".").length <= 3) {
      for (const [name, inner] of Object.entries(value)) this.#report(`${path}.${name}`, inner);
    } else if (number(value) !== null && Math.abs(value) < 1e18) {
      this.reported[path] = number(value);
    }
  }
}

/** One request's response. `body` returns true when reading can stop. */
class Exchange {
  #received = 0;
  #errorBody = "";

  constructor(status, outputTokens, tables) {
    Object.assign(this, { status, limit: 8 * 2 ** 20 + 2048 * outputTokens, reply: new Reply(tables) });
  }

  body(at, bytes) {
    this.#received += bytes.length;
    if (this.status >= 300) {
      this.#errorBody += new TextDecoder().decode(bytes);
      return this.#received >= 65536;
    }
    if (this.#received > this.limit) this.reply.fail({ kind: "too_large", message: "" });
    else this.reply.feed(at, bytes);
    return this.reply.done;
  }

  close() {
    if (this.status >= 300) this.reply.error = errorIn(documentOrText(this.#errorBody), this.status, this.reply.rules);
    return this.reply.close();
  }
}
