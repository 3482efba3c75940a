// The form that makes a call.

import type { Argument, KernelTime, Module, ParameterInfo } from "penlight";

import { element, find, messageOf, part, swapButtons, timeInWords } from "./dom.js";
import { kindOfInput, parseInput, type Reading, readInput, readPixels, takesTensor } from "./inputs.js";
import { canvasOf, resultView, timingView } from "./result.js";

const methods = find("method", HTMLSelectElement);
const width = find("width", HTMLInputElement);
const height = find("height", HTMLInputElement);
const pixels = find("pixels", HTMLSelectElement);
const rate = find("rate", HTMLInputElement);

function reading(): Reading {
  return { width: width.valueAsNumber, height: height.valueAsNumber, pixels: pixels.value, rate: rate.valueAsNumber };
}

/** One parameter, which has either a file or some text. */
class Field {
  readonly view: HTMLElement;
  readonly #text = element("input", "wide");
  readonly #preview = element("span", "");
  #file: File | undefined;

  constructor(
    readonly parameter: ParameterInfo,
    onFile: () => void,
  ) {
    const { name, declared, type, shape } = parameter;
    this.#text.ariaLabel = name;
    this.#text.oninput = () => this.choose(undefined);
    this.choose(undefined);
    if (shape?.length) this.#text.value = shape.map((size) => Math.abs(size)).join("x") + (shape.length > 1 ? "" : "x");
    const row = element("div", "row", this.#preview, this.#text);
    if (takesTensor(parameter)) {
      const picker = Object.assign(element("input", ""), { type: "file", accept: "image/*,audio/*,.npy" });
      picker.onchange = () => {
        this.choose(picker.files?.[0]);
        picker.value = "";
        onFile();
      };
      row.append(element("label", "button", "Picture, sound or .npy…", picker));
    }
    this.view = element("div", "parameter", element("code", "", `${name}: ${declared || type}`), row);
  }

  get isLeftOut(): boolean {
    return !this.#file && !this.#text.value && this.parameter.defaultValue !== "";
  }

  choose(file: File | undefined): void {
    this.#file = file;
    this.#preview.replaceChildren();
    if (file) this.#text.value = "";
    const example = takesTensor(this.parameter) ? "[[1, 2, 3]], or 1x3 for zeros" : "";
    this.#text.placeholder = file?.name ?? (this.parameter.defaultValue || example);
  }

  async read(): Promise<Argument> {
    const file = this.#file;
    try {
      if (!file) return parseInput(this.isLeftOut ? this.parameter.defaultValue : this.#text.value, this.parameter);
      const tensor = await readInput(file, reading());
      if (kindOfInput(file) === "picture") {
        this.#preview.replaceChildren(canvasOf(await readPixels(file, reading()), "The picture as the model gets it"));
      }
      return tensor;
    } catch (cause) {
      throw new Error(`${file?.name ?? this.parameter.name}: ${messageOf(cause)}`, { cause });
    }
  }
}

// On a copy, since a call may change the state. A quick model is timed several times.
async function profile(module: Module, method: string, args: Argument[]): Promise<HTMLElement> {
  const copy = await module.fork();
  try {
    const calls: KernelTime[][] = [];
    for (const end = performance.now() + 200; calls.length < 20 && performance.now() < end;) {
      calls.push(await copy.profile(method, args));
    }
    return timingView(calls.flat(), calls.length);
  } finally {
    await copy.close();
  }
}

export class RunForm {
  labels: string[];
  #fields: Field[] = [];
  #running: AbortController | undefined;

  constructor(
    private readonly module: Module,
    replaced: AbortSignal,
  ) {
    const names = module.info.methods.map(({ name }) => name);
    methods.replaceChildren(...names.map((name) => new Option(name, name, false, name === "forward")));
    methods.onchange = () => this.#showMethod();
    part("call").onsubmit = (event) => {
      event.preventDefault();
      void this.run();
    };
    part("stop-call").onclick = () => this.#running?.abort();
    replaced.addEventListener("abort", () => this.#forget());
    const file = [...module.info.extraFiles].find(([name]) => /(labels|classes).*\.txt$/i.test(name));
    this.labels = file ? labelsIn(file[1]) : [];
    this.#showMethod();
  }

  readPicturesAs(size: [height: number, width: number], kind: string): void {
    [height.valueAsNumber, width.valueAsNumber] = size;
    pixels.value = kind;
  }

  /** To the tensor parameters, in order. */
  give(files: File[]): void {
    const fields = this.#fields.filter(({ parameter }) => takesTensor(parameter));
    if (files.length > fields.length)
      throw new Error(`${methods.value} has no tensor for ${files[fields.length].name}`);
    files.forEach((file, i) => fields[i].choose(file));
  }

  async run(): Promise<void> {
    this.#forget();
    const running = (this.#running = new AbortController());
    const show = (id: string, ...content: (Node | string)[]): void => {
      if (this.#running === running) part(id).replaceChildren(...content);
    };
    swapButtons(part("stop-call"), part("run-button"));
    show("call-status", "Running…");
    try {
      const method = methods.value;
      const given = this.#fields.slice(0, this.#fields.findLastIndex((field) => !field.isLeftOut) + 1);
      const args = await Promise.all(given.map((field) => field.read()));
      const start = performance.now();
      const result = await this.module.call(method, args, { signal: running.signal });
      show("call-status", `The call took ${timeInWords(performance.now() - start)}.`);
      show("result", ...resultView(result, this.labels));
      if (this.#running !== running) return;
      swapButtons(part("run-button"), part("stop-call"));
      show("chart", await profile(this.module, method, args).catch(messageOf));
      if (this.#running === running) part("timing").hidden = false;
    } catch (error) {
      show("call-status", running.signal.aborted ? "Stopped." : "");
      show("call-error", running.signal.aborted ? "" : messageOf(error));
      if (this.#running === running) swapButtons(part("run-button"), part("stop-call"));
    }
  }

  #forget(): void {
    this.#running?.abort();
    this.#running = undefined;
    for (const id of ["result", "chart", "call-error", "call-status"]) part(id).replaceChildren();
    part("timing").hidden = true;
    swapButtons(part("run-button"), part("stop-call"));
  }

  #showMethod(): void {
    this.#forget();
    const parameters = this.module.info.methods.find(({ name }) => name === methods.value)?.parameters ?? [];
    this.#fields = parameters.map((parameter) => new Field(parameter, () => void this.run()));
    part("parameters").replaceChildren(...this.#fields.map(({ view }) => view));
    const [, channels, rows, columns] = parameters.find(({ shape }) => shape?.length === 4)?.shape ?? [1, 3, -1, -1];
    this.readPicturesAs([rows > 0 ? rows : 224, columns > 0 ? columns : 224], channels === 1 ? "grey" : "imagenet");
  }
}

/** One on each line, in UTF-8, or in UTF-16 with its mark, as Windows writes it. */
export function labelsIn(bytes: Uint8Array): string[] {
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  return new TextDecoder(encoding)
    .decode(bytes)
    .trimEnd()
    .split(/\r\n|\r|\n/);
}
