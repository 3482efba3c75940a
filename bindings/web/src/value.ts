// Between JavaScript's values and those that cross to the worker.

import { copyBytes, PenlightError } from "./error.js";
import type { Wire, WireTensor } from "./protocol.js";
import { arrayOver, classOf, dtypeWithNumber, numberOfDType, Tensor } from "./tensor.js";

/** A whole number that must arrive as a float, where the method takes either. */
export class Float {
  constructor(readonly value: number) {}
}

export class Complex {
  constructor(
    readonly real: number,
    readonly imaginary: number,
  ) {}
}

/** A result. A tuple is an array. An int is a number, or a bigint if no number can hold it. */
export type Value = null | boolean | number | bigint | string | Complex | Tensor | Value[] | Map<Value, Value>;

/** An array serves as a list or a tuple, and a Map or a plain object as a dict. */
export type Argument =
  | Value
  | undefined
  | Float
  | readonly Argument[]
  | ReadonlyMap<Argument, Argument>
  | { readonly [key: string]: Argument };

const deepestNesting = 200;

export function toInt64(value: number | bigint, what: string): bigint {
  if ((typeof value === "bigint" || Number.isInteger(value)) && BigInt.asIntN(64, BigInt(value)) === BigInt(value)) {
    return BigInt(value);
  }
  throw new PenlightError("invalidArgument", `${what} must be a whole number of at most 64 bits, got ${value}`);
}

/** Copies a call's arguments as they are now, and later gives their tensors what the model wrote to them. */
export class Arguments {
  readonly #tensors = new Map<Tensor, WireTensor>();

  toWire(value: Argument, depth = 0): Wire {
    if (depth > deepestNesting) {
      throw new PenlightError("invalidArgument", `an argument holds itself, or is nested over ${deepestNesting} deep`);
    }
    if (value === null || value === undefined) return null;
    if (typeof value === "boolean" || typeof value === "string") return value;
    if (typeof value === "bigint") return toInt64(value, "an int");
    if (typeof value === "number") return Number.isSafeInteger(value) && !Object.is(value, -0) ? BigInt(value) : value;
    if (value instanceof Float) return value.value;
    if (value instanceof Complex) return { real: value.real, imaginary: value.imaginary };
    if (value instanceof Tensor) return this.#tensorToWire(value);

    const inner = (item: Argument): Wire => this.toWire(item, depth + 1);
    if (Array.isArray(value)) return Array.from(value as Argument[], inner);
    const kind = classOf(value);
    if (kind !== "Map" && kind !== "Object") {
      const hint = ArrayBuffer.isView(value) ? "\n  hint: give it a shape, with new Tensor(array, shape)" : "";
      throw new PenlightError("invalidArgument", `a model can't take a ${kind}${hint}`);
    }
    const entries = kind === "Map" ? [...(value as ReadonlyMap<Argument, Argument>)] : Object.entries(value);
    return new Map(entries.map(([key, item]) => [inner(key), inner(item as Argument)]));
  }

  takeWrites(written: WireTensor[]): void {
    const tensors = [...this.#tensors.keys()];
    for (const { id, bytes } of written) {
      const { buffer, byteOffset, byteLength } = tensors[id].data;
      new Uint8Array(buffer, byteOffset, byteLength).set(bytes);
    }
  }

  #tensorToWire(tensor: Tensor): WireTensor {
    const { data, dtype, shape, strides, quantization, requiresGrad } = tensor;
    const wire = this.#tensors.get(tensor) ?? {
      id: this.#tensors.size,
      bytes: copyBytes(data, "an argument"),
      dtype: numberOfDType(dtype),
      shape,
      strides,
      quantization,
      requiresGrad,
    };
    if (quantization) toInt64(quantization.zeroPoint, "a zero point");
    this.#tensors.set(tensor, wire);
    return wire;
  }
}

export function fromWire(wire: Wire): Value {
  if (typeof wire === "bigint") return Number.isSafeInteger(Number(wire)) ? Number(wire) : wire;
  if (wire === null || typeof wire !== "object") return wire;
  if (Array.isArray(wire)) return wire.map(fromWire);
  if (wire instanceof Map) return new Map([...wire].map(([key, item]) => [fromWire(key), fromWire(item)]));
  if ("real" in wire) return new Complex(wire.real, wire.imaginary);
  const dtype = dtypeWithNumber(wire.dtype);
  return new Tensor(arrayOver(wire.bytes.buffer, dtype), wire.shape, { dtype, quantization: wire.quantization });
}

function inCamelCase(name: string): string {
  return name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
}

/** One of the C interface's own dicts, as plain objects with JavaScript's spelling of the keys. */
export function recordFromWire(wire: Wire): unknown {
  if (Array.isArray(wire)) return wire.map(recordFromWire);
  if (!(wire instanceof Map)) return fromWire(wire);
  return Object.fromEntries([...wire].map(([key, item]) => [inCamelCase(key as string), recordFromWire(item)]));
}

/** The other way, for settings. The runtime refuses a name that it does not know. */
export function settingsToWire(settings: Record<string, Argument>): Wire {
  const entries = Object.entries(settings).filter(([, value]) => value !== undefined);
  const inSnakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return new Arguments().toWire(new Map(entries.map(([name, value]) => [inSnakeCase(name), value])));
}
