// From what a person gives, a file or some text, to an argument.

import { type Argument, type ParameterInfo, pictureToTensor, Tensor } from "penlight";

import { readNpy } from "./npy.js";

export interface Reading {
  width: number;
  height: number;
  pixels: string;
  rate: number;
}

export function kindOfInput(file: File): "picture" | "sound" | "array" | undefined {
  if (file.type.startsWith("image/")) return "picture";
  if (/^(audio|video)\//.test(file.type)) return "sound";
  return /\.npy$/i.test(file.name) ? "array" : undefined;
}

/** The largest part of its centre that has the right proportions. */
export async function readPixels(file: File, { width, height }: Reading): Promise<ImageData> {
  const bitmap = await createImageBitmap(file);
  const context = new OffscreenCanvas(width, height).getContext("2d");
  if (!context) throw new Error(`the browser has no canvas of ${width} by ${height} pixels`);
  const scale = Math.max(width / bitmap.width, height / bitmap.height);
  const [wide, high] = [bitmap.width * scale, bitmap.height * scale];
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, (width - wide) / 2, (height - high) / 2, wide, high);
  bitmap.close();
  return context.getImageData(0, 0, width, height);
}

// [1, frames], with the channels mixed.
async function readSound(file: File, rate: number): Promise<Tensor> {
  const sound = await new OfflineAudioContext(1, 1, rate).decodeAudioData(await file.arrayBuffer());
  const mixed = new Float32Array(sound.length);
  for (let channel = 0; channel < sound.numberOfChannels; ++channel) {
    sound.getChannelData(channel).forEach((sample, i) => (mixed[i] += sample / sound.numberOfChannels));
  }
  return new Tensor(mixed, [1, mixed.length]);
}

export async function readInput(file: File, reading: Reading): Promise<Tensor> {
  const { pixels, rate } = reading;
  switch (kindOfInput(file)) {
    case "picture":
      return pictureToTensor(
        await readPixels(file, reading),
        pixels === "colour" ? { mean: [0], std: [1] } : { grey: pixels === "grey" },
      );
    case "sound":
      return readSound(file, rate);
    case "array":
      return readNpy(await file.arrayBuffer());
    case undefined:
      throw new Error("it is not a picture, a sound or a .npy file");
  }
}

export function takesTensor(parameter: ParameterInfo): boolean {
  return parameter.dtype !== null || /^(Optional\[)?Tensor\]?$/.test(parameter.type);
}

// Such as "[[1, 2], [3, 4]]", "int64 [[1, 2]]", or "1x3x224x224" for zeros.
function parseTensor(text: string, parameter: ParameterInfo): Tensor {
  const [, named, rest] = /^(?:((?:u?int|float)\d+|bool) +)?(.*)$/s.exec(text) ?? [];
  const dtype = (named as Tensor["dtype"] | undefined) ?? parameter.dtype ?? "float32";
  if (!["float32", "float64", "int64", "int32", "uint8", "bool"].includes(dtype) && rest.startsWith("[")) {
    throw new Error(`give ${dtype} as a .npy file`);
  }
  if (/^\d+([x×]\d*)+$/.test(rest)) return Tensor.zeros((rest.match(/\d+/g) ?? []).map(Number), dtype);

  const shape: number[] = [];
  let level: unknown[] = [JSON.parse(rest)];
  while (Array.isArray(level[0])) {
    const { length } = level[0];
    if (!level.every((row) => Array.isArray(row) && row.length === length))
      throw new Error("its rows differ in length");
    shape.push(length);
    level = level.flat();
  }
  const tensor = Tensor.zeros(shape, dtype);
  const { data } = tensor;
  level.forEach((x, i) => {
    if (typeof x !== "number" && typeof x !== "boolean") throw new Error(`${JSON.stringify(x)} is not a number`);
    if (data instanceof BigInt64Array) data[i] = BigInt(x);
    else data[i] = Number(x);
    if (!dtype.startsWith("float") && Number(data[i]) !== Number(x)) throw new Error(`${x} does not fit in ${dtype}`);
  });
  return tensor;
}

const pythonWords = new Map([
  ["None", null],
  ["True", true],
  ["False", false],
]);

export function parseInput(text: string, parameter: ParameterInfo): Argument {
  if (parameter.type === "str") return text;
  const trimmed = text.trim();
  if (!trimmed) throw new Error(takesTensor(parameter) ? "choose a file, or type an array" : "it needs a value");
  if (pythonWords.has(trimmed)) return pythonWords.get(trimmed);
  return takesTensor(parameter) ? parseTensor(trimmed, parameter) : (JSON.parse(trimmed) as Argument);
}
