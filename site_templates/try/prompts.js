// Generates prompts as tokenpace's `measure` package does, and reads prompts from a visitor's file.

const MAX_FILE_BYTES = 1_000_000;
const MAX_FILE_PROMPTS = 20;

const pick = (choices) => choices[Math.floor(Math.random() * choices.length)];
const nonce = () => [...crypto.getRandomValues(new Uint32Array(15))].map((n) => n % 10).join("");

/** Every prompt holds the same sentences in a new order, so one calibration serves them all. */
class Prompts {
  #sentences = [];

  constructor(prose, closing) {
    Object.assign(this, { prose, closing });
  }

  next(chars) {
    const own = [];
    let room = chars - 15 - this.closing.length;
    while (this.#sentence(own.length).length <= room) {
      own.push(this.#sentence(own.length));
      room -= own.at(-1).length + 1;
    }
    const cut = this.#sentence(own.length).slice(0, Math.max(room, 0)).replace(/,? ?\S*$/, "");
    const lines = own.map((text) => [Math.random(), text]).sort(([a], [b]) => a - b).map(([, text]) => text);
    if (cut) lines.push(`${cut}...`);
    const paragraphs = [];
    while (lines.length) paragraphs.push(lines.splice(0, 6).join(" "));
    return [nonce(), ...paragraphs, this.closing].join("\n\n");
  }

  #sentence(index) {
    while (this.#sentences.length <= index) {
      const text = pick(this.prose.sentences).replace(/\{(\w+)\}/g, (_, slot) => pick(this.prose.words[slot]));
      this.#sentences.push(text[0].toUpperCase() + text.slice(1));
    }
    return this.#sentences[index];
  }
}

/** An error to show to the visitor. Its message is a key in the language file. */
class Refusal extends Error {
  constructor(key, values = {}) {
    super(key);
    this.values = values;
  }
}

function decodeFile(bytes) {
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2)] ?? "utf-8";
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (!text.includes("\0")) return text.replace(/\r\n?/g, "\n");
  } catch {}
  throw new Refusal("try.file_encoding");
}

/** Returns a list of messages for each prompt. A text file is one prompt, and JSON holds a list. */
function promptsIn(name, bytes) {
  const text = decodeFile(bytes);
  if (!text.trim()) throw new Refusal("try.file_empty");
  if (!/\.jsonl?$/i.test(name) && !/^\s*\{\s*"(prompt|messages)"/.test(text)) return [[{ role: "user", content: text }]];
  const attempt = (json) => {
    try {
      return JSON.parse(json);
    } catch {}
  };
  const whole = attempt(text);
  const rows = whole === undefined
    ? text.split("\n").map((line, i) => [i + 1, line]).filter(([, line]) => line.trim()).map(([n, line]) => [n, attempt(line)])
    : [whole].flat().map((row, i) => [i + 1, row]);
  if (!rows.length) throw new Refusal("try.file_empty");
  return rows.map(([row, value]) => {
    const prompt = string(value) || string(mapping(value).prompt);
    if (prompt.trim()) return [{ role: "user", content: prompt }];
    const { messages } = mapping(value);
    if (!mappings(messages).length || !messages.every((one) => string(one?.role))) throw new Refusal("try.file_row", { row });
    return messages;
  });
}
