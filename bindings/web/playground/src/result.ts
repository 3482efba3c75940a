// A call's result, as classes, as a picture, or as numbers; and its time by layer.

import { Complex, type KernelTime, Tensor, type Value } from "penlight";

import { barChart, element, timeInWords } from "./dom.js";

const mostTensors = 8;
const mostLayers = 15;

export function tensorsIn(value: Value): Tensor[] {
  if (value instanceof Tensor) return [value];
  return Array.isArray(value) || value instanceof Map ? [...value.values()].flatMap(tensorsIn) : [];
}

function describe(value: Value): string {
  if (value === null) return "None";
  if (value instanceof Complex) return `complex(${value.real}, ${value.imaginary})`;
  if (Array.isArray(value)) return `[${value.map(describe).join(", ")}]`;
  if (value instanceof Map) return `{${[...value].map((entry) => entry.map(describe).join(": ")).join(", ")}}`;
  return typeof value === "string" ? JSON.stringify(value) : value.toString();
}

function rangeOf(numbers: Float32Array): [number, number] {
  let [least, most] = [Infinity, -Infinity];
  for (const x of numbers) if (Number.isFinite(x)) [least, most] = [Math.min(least, x), Math.max(most, x)];
  return [least, most];
}

function topClasses(scores: Float32Array, labels: string[]): HTMLElement {
  const [least, most] = rangeOf(scores);
  const areProbabilities = least >= 0 && Math.abs(scores.reduce((sum, x) => sum + x, 0) - 1) < 1e-3;
  const weights = areProbabilities ? scores : scores.map((x) => Math.exp(x - most));
  const total = weights.reduce((sum, x) => sum + x, 0);
  const best = [...weights.keys()].sort((a, b) => scores[b] - scores[a]).slice(0, 5);
  const fits = labels.length === scores.length;
  const chart = barChart(
    best.map((index) => ({
      label: fits ? labels[index] : `Class ${index}`,
      length: weights[index] / total,
      figure: `${((100 * weights[index]) / total).toFixed(2)}%`,
    })),
  );
  if (fits || labels.length === 0) return chart;
  const note = `The ${labels.length} labels are not used, since there are ${scores.length} classes.`;
  return element("div", "", chart, element("p", "note", note));
}

// One channel is grey, three are colours, and any other number are the scores of classes, each with a colour of its own.
function picture(numbers: Float32Array, [channels, height, width]: number[]): HTMLElement {
  const count = height * width;
  const [least, most] = rangeOf(numbers);
  const [black, white] = least > -0.2 && most < 1.2 ? [0, 1] : [least, most];
  const pixels = new ImageData(width, height);
  const isSegmentation = channels !== 1 && channels !== 3;
  for (let i = 0; i < count; ++i) {
    let best = 0;
    for (let c = 1; isSegmentation && c < channels; ++c)
      if (numbers[c * count + i] > numbers[best * count + i]) best = c;
    for (let c = 0; c < 3; ++c) {
      const level = (numbers[(c % channels) * count + i] - black) / (white - black);
      pixels.data[4 * i + c] = isSegmentation ? (best * [97, 173, 59][c]) % 256 : 255 * level;
    }
    pixels.data[4 * i + 3] = 255;
  }
  return canvasOf(pixels, isSegmentation ? "The likeliest class of each pixel" : "The result as a picture");
}

export function canvasOf(pixels: ImageData, description: string): HTMLCanvasElement {
  const canvas = Object.assign(element("canvas", ""), { width: pixels.width, height: pixels.height });
  canvas.getContext("2d")?.putImageData(pixels, 0, 0);
  canvas.role = "img";
  canvas.ariaLabel = description;
  return canvas;
}

function tensorView(tensor: Tensor, labels: string[]): HTMLElement {
  const numbers = tensor.toFloat32();
  const { shape, dtype } = tensor;
  const first = Array.from(tensor.data instanceof BigInt64Array ? tensor.data.subarray(0, 6) : [], String);
  if (first.length === 0) first.push(...Array.from(numbers.subarray(0, 6), (x) => String(Number(x.toPrecision(5)))));
  const view = element(
    "div",
    "",
    element("p", "note", `${String(tensor)}: ${first.join(", ")}${numbers.length > 6 ? ", …" : ""}`),
  );
  if (!dtype.includes("float") && !tensor.quantization) return view;
  const sizes = shape[0] === 1 ? shape.slice(1) : [...shape];
  if (sizes[0] === numbers.length && numbers.length > 1) view.prepend(topClasses(numbers, labels));
  else if (shape.length === 4 && sizes.length === 3 && numbers.length > 0) view.prepend(picture(numbers, sizes));
  return view;
}

export function resultView(result: Value, labels: string[]): HTMLElement[] {
  const views = tensorsIn(result)
    .slice(0, mostTensors)
    .map((tensor) => tensorView(tensor, labels));
  return result instanceof Tensor ? views : [element("pre", "", describe(result).slice(0, 2000)), ...views];
}

/** The slowest layers, from the kernels of some calls. */
export function timingView(kernels: KernelTime[], calls: number): HTMLElement {
  const layers = new Map<string, { names: Set<string>; time: number }>();
  for (const { layer, kernel, milliseconds } of kernels) {
    const { names, time } = layers.get(layer) ?? { names: new Set<string>(), time: 0 };
    layers.set(layer, { names: names.add(kernel), time: time + milliseconds / calls });
  }
  const rows = [...layers].map(([layer, { names, time }]) => ({
    label: layer || "The root module",
    note: [...names].slice(0, 3).join(", "),
    time,
  }));
  if (rows.length === 0) return element("p", "note", "The call computed no tensors.");
  const rest = rows.sort((a, b) => b.time - a.time).splice(mostLayers);
  if (rest.length > 0) {
    rows.push({ label: `${rest.length} more`, note: "", time: rest.reduce((sum, { time }) => sum + time, 0) });
  }
  const longest = Math.max(...rows.map(({ time }) => time));
  return barChart(rows.map((row) => ({ ...row, length: row.time / longest, figure: timeInWords(row.time) })));
}
