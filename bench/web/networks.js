// Times Penlight beside onnxruntime-web in Chromium, in alternating rounds of one run. `bench/run web` starts it.
// Exits with 1 if Penlight is slower on any network.

import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";

import { launchChromium, serve } from "../../bindings/web/tests/support.js";

const { values: options } = parseArgs({
  options: {
    threads: { type: "string", default: "1,2" },
    rounds: { type: "string", default: "5" },
    plain: { type: "boolean", default: false }, // Without relaxed SIMD.
  },
});
const models = JSON.parse(readFileSync("build/bench/models.json", "utf8"));
const site = await serve(".", { isolated: true });
const browser = await launchChromium();

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const inPage = (page, name, ...args) =>
  page.evaluate(async ([name, args]) => (await import("/bench/web/contenders.js"))[name](...args), [name, args]);

async function race(model, threads) {
  const pages = [];
  for (const contender of ["penlight", "onnx"]) {
    const page = await browser.newPage();
    await page.goto(`${site.url}/blank`);
    const error = await inPage(page, "load", contender, model, threads, !options.plain);
    if (!(error < (model.name.endsWith("-int8") ? 0.7 : 2e-3))) {
      throw new Error(`${contender} is off by ${error} of the norm on ${model.name}`);
    }
    pages.push(page);
  }
  const rounds = [];
  while (rounds.length < Number(options.rounds)) {
    const round = [];
    for (const page of pages) {
      // ONNX Runtime's threads spin for a while after a call.
      if (threads > 1) await page.waitForTimeout(200);
      round.push(await inPage(page, "turn", 200));
    }
    rounds.push(round);
  }
  for (const page of pages) await page.close();
  return [median(rounds.map(([a]) => a)), median(rounds.map(([, b]) => b)), median(rounds.map(([a, b]) => a / b))];
}

function printDownload(name, folder, files) {
  const bytes = files.reduce((sum, file) => sum + gzipSync(readFileSync(`${folder}/${file}`), { level: 9 }).length, 0);
  console.log(`${name} downloads ${(bytes / 1e6).toFixed(2)} MB with gzip.`);
}

const common = ["index.js", "shared.js", "worker.js"];
const build = (name) => [`${name}-relaxed.js`, `${name}-relaxed.wasm`];
printDownload("Penlight", "bindings/web/dist", [...common, ...build("runtime")]);
printDownload("With the tasks, it", "bindings/web/dist", [...common, "tasks.js", ...build("with-tasks")]);
printDownload("onnxruntime-web, for the CPU alone,", "bench/web/node_modules/onnxruntime-web/dist", [
  "ort.wasm.min.mjs",
  "ort-wasm-simd-threaded.mjs",
  "ort-wasm-simd-threaded.wasm",
]);

for (const threads of options.threads.split(",").map(Number)) {
  console.log(`\nChromium ${browser.version()}. Threads: ${threads}. Times are in ms.\n`);
  console.log("| Model | Penlight | onnxruntime-web | Ratio |\n| --- | --- | --- | --- |");
  let logarithms = 0;
  for (const model of models) {
    const [ours, theirs, ratio] = await race(model, threads);
    console.log(`| ${model.name} | ${ours.toFixed(1)} | ${theirs.toFixed(1)} | ${ratio.toFixed(2)} |`);
    logarithms += Math.log(ratio);
    if (ratio > 1) process.exitCode = 1;
  }
  console.log(`\nGeometric mean of the ratios: ${Math.exp(logarithms / models.length).toFixed(2)}`);
}
await browser.close();
await site.close();
