// The model of `tokenpace estimate`. A test holds the two together.
"use strict";

function estimate(given) {
  const active = given.active_params_b || given.params_b;
  const readGb = (active * given.bits) / 8;
  const total_tps = ((given.gpus * given.bandwidth_gbs) / readGb) * given.batch ** given.exponent;
  const per_user_tps = total_tps / given.batch;
  if (!given.tflops) return { total_tps, per_user_tps };
  const compute = given.gpus * given.tflops * 1e12 * given.utilization;
  const prefill = (2 * active * 1e9 * given.input_tokens) / compute;
  const decode = (given.output_tokens - 1) / per_user_tps;
  const cost_per_request = (given.hourly_price / 3600) * (prefill + decode / given.batch);
  const waits = { ttft_ms: 1000 * prefill, e2e_ms: 1000 * (prefill + decode) };
  return { total_tps, per_user_tps, ...waits, cost_per_request };
}

function showEstimate() {
  const inputs = [...document.querySelectorAll(".calculator input")];
  const given = Object.fromEntries(inputs.map((input) => [input.name, Number(input.value)]));
  const isWrong = (input) =>
    !input.validity.valid || (input.name === "active_params_b" && input.value > given.params_b);
  const wrong = inputs.find(isWrong);
  const result = wrong ? {} : estimate(given);
  for (const output of document.querySelectorAll("[data-figure]")) {
    const value = result[output.dataset.figure] * output.dataset.scale;
    const digits = value >= 100
      ? { minimumFractionDigits: 1, maximumFractionDigits: 1 }
      : { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };
    output.textContent = value ? value.toLocaleString(document.documentElement.lang, digits) : "–";
  }
  const notice = document.querySelector(".calculator .notice");
  notice.hidden = !wrong;
  notice.textContent = wrong ? `${notice.dataset.text} ${wrong.parentElement.textContent}` : "";
}

document.querySelector(".calculator form").addEventListener("input", showEstimate);
addEventListener("pageshow", showEstimate); // the browser may have restored other values
