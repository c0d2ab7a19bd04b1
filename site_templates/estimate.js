// The model of `tokenpace estimate`. A test holds the two together.
"use strict";

function estimate(given) {
  const active = given.active_params_b || given.params_b;
  const readGb = (active * given.bits) / 8;
  const total_tps = ((given.gpus * given.bandwidth_gbs) / readGb) * given.batch ** given.exponent;
  const per_user_tps = total_tps / given.batch;
  const weights_gb = (given.params_b * given.bits) / 8;
  if (!given.tflops) return { total_tps, per_user_tps, weights_gb };
  const compute = given.gpus * given.tflops * 1e12 * given.utilization;
  const prefill = (2 * active * 1e9 * given.input_tokens) / compute;
  const decode = (given.output_tokens - 1) / per_user_tps;
  const cost_per_request = (given.hourly_price / 3600) * (prefill + decode / given.batch);
  const waits = { ttft_ms: 1000 * prefill, e2e_ms: 1000 * (prefill + decode) };
  return { total_tps, per_user_tps, weights_gb, ...waits, cost_per_request };
}

const WHOLE = /^\d*$|^[1-9]\d{0,2}([.,\s'’])\d{3}(\1\d{3})*$/; // with or without thousands separators
const digitsOf = (text) => text.replace(/\D/g, "");
const form = document.querySelector(".calculator form");
const inputs = [...form.querySelectorAll("input")];
const locale = document.documentElement.lang;
const decimalMark = (0.5).toLocaleString(locale).includes(",") ? "," : ".";
const fill = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);

/** The number that the text means if `mark` is its decimal mark, or NaN if it is then no number. */
function numberWith(mark, text) {
  const [whole, fraction = "", ...rest] = text.split(mark);
  if (!WHOLE.test(whole) || !/^\d*$/.test(fraction) || rest.length) return NaN;
  return Number(`${digitsOf(whole)}.${fraction}`);
}

/** Returns the input's `value` or the `problem` with it, and a `note` if it might be misread. */
function read(input, hint) {
  const text = input.value.trim();
  if (!text && !input.required) return {};
  const fits = (n) => n >= Number(input.dataset.min) && n <= Number(input.dataset.max);
  if ("whole" in input.dataset) {
    const value = text && WHOLE.test(text) ? Number(digitsOf(text)) : NaN;
    return fits(value) ? { value } : { problem: hint.dataset.invalid };
  }
  const [own, foreign] = [decimalMark, decimalMark === "," ? "." : ","].map((mark) => numberWith(mark, text));
  // On an English page, 3,350 is how the page itself writes thousands, but 3.350 may mean either.
  if (own < foreign && fits(own) && fits(foreign)) {
    return { problem: fill(form.dataset.ambiguous, { large: foreign, small: `${text}0` }) };
  }
  const value = Number.isNaN(own) ? foreign : own;
  if (!fits(value)) return { problem: hint.dataset.invalid };
  const isPlain = /^\d*$/.test(text.replace(decimalMark, ""));
  return { value, note: !isPlain && fill(form.dataset.read_as, { value: String(value).replace(".", decimalMark) }) };
}

function showEstimate() {
  const hintOf = (input) => document.getElementById(`${input.name}-hint`);
  const readings = Object.fromEntries(inputs.map((input) => [input.name, read(input, hintOf(input))]));
  const given = Object.fromEntries(inputs.map(({ name }) => [name, readings[name].value]));
  if (given.active_params_b > given.params_b) readings.active_params_b.problem = form.dataset.too_active;
  for (const input of inputs) {
    const { problem, note } = readings[input.name];
    input.ariaInvalid = Boolean(problem);
    hintOf(input).textContent = problem || note || hintOf(input).dataset.range;
  }
  const wrong = inputs.find(({ name }) => readings[name].problem);
  const result = wrong ? {} : estimate(given);
  for (const output of document.querySelectorAll("[data-figure]")) {
    const value = result[output.dataset.figure] * output.dataset.scale;
    const digits = value >= 100
      ? { minimumFractionDigits: 1, maximumFractionDigits: 1 }
      : { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };
    output.textContent = Number.isFinite(value) ? value.toLocaleString(locale, digits) : "–";
  }
  const notice = document.querySelector(".calculator .notice");
  notice.hidden = !wrong;
  notice.textContent = wrong ? `${wrong.labels[0].textContent}: ${readings[wrong.name].problem}` : "";
}

for (const input of inputs) input.readOnly = false;
form.addEventListener("input", showEstimate);
addEventListener("pageshow", showEstimate); // the browser may have restored other values
