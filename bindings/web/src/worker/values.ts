// Between the values that cross to the page and those of the C interface.

import { PenlightError } from "../error.js";
import type { Wire, WireTensor } from "../protocol.js";
import type { Pointer } from "./c.js";
import { decoder, type Runtime } from "./runtime.js";

const kinds = ["none", "bool", "int", "float", "complex", "string", "tensor", "list", "tuple", "dict"] as const;

// Both start at a multiple of four bytes.
function areEqual(a: Uint8Array, b: Uint8Array): boolean {
  const count = a.length >>> 2;
  const first = new Int32Array(a.buffer, a.byteOffset, count);
  const second = new Int32Array(b.buffer, b.byteOffset, count);
  for (let i = 0; i < count; ++i) if (first[i] !== second[i]) return false;
  for (let i = 4 * count; i < a.length; ++i) if (a[i] !== b[i]) return false;
  return true;
}

/** Makes one request's arguments, which live until it ends. */
export class ArgumentWriter {
  readonly #tensors = new Map<WireTensor, { data: Pointer; value: Pointer }>();

  constructor(private readonly runtime: Runtime) {}

  writeAll(items: Wire[]): Pointer {
    return this.runtime.copyIn(Uint32Array.from(items, (item) => this.write(item)));
  }

  write(wire: Wire): Pointer {
    const { runtime } = this;
    const { c } = runtime;
    if (wire !== null && typeof wire === "object" && "bytes" in wire) return this.#tensor(wire);
    return runtime.temporary((error) => {
      if (wire === null) return c._penlight_none(error);
      if (typeof wire === "boolean") return c._penlight_bool(Number(wire), error);
      if (typeof wire === "bigint") return c._penlight_int(wire, error);
      if (typeof wire === "number") return c._penlight_float(wire, error);
      if (typeof wire === "string") return c._penlight_string(...runtime.text(wire), error);
      if (Array.isArray(wire)) return c._penlight_list(this.writeAll(wire), wire.length, error);
      if ("real" in wire) return c._penlight_complex(wire.real, wire.imaginary, error);
      return c._penlight_dict(this.writeAll([...wire.keys()]), this.writeAll([...wire.values()]), wire.size, error);
    });
  }

  /** The tensors that the model has changed, with their new elements. */
  written(): WireTensor[] {
    const changed = [];
    for (const [tensor, { data }] of this.#tensors) {
      const now = this.runtime.bytes(data, tensor.bytes.length);
      if (areEqual(now, tensor.bytes)) continue;
      tensor.bytes.set(now);
      changed.push(tensor);
    }
    return changed;
  }

  #tensor(tensor: WireTensor): Pointer {
    const known = this.#tensors.get(tensor);
    if (known) return known.value;
    const { runtime } = this;
    const { c } = runtime;
    const { bytes, dtype, shape, strides, quantization } = tensor;
    const data = runtime.copyIn(bytes);
    const dims = (sizes?: readonly number[]): Pointer =>
      sizes ? runtime.copyIn(BigInt64Array.from(sizes, BigInt)) : 0;
    let value = runtime.temporary((error) =>
      c._penlight_tensor_borrow(data, bytes.length, 1, dtype, dims(shape), dims(strides), shape.length, error),
    );
    if (quantization) {
      const { scale, zeroPoint } = quantization;
      value = runtime.temporary((error) => c._penlight_tensor_quantized(value, scale, BigInt(zeroPoint), error));
    }
    if (tensor.requiresGrad) value = runtime.temporary((error) => c._penlight_tensor_requiring_grad(value, error));
    this.#tensors.set(tensor, { data, value });
    return value;
  }
}

export function readBytes(runtime: Runtime, string: Pointer): Uint8Array<ArrayBuffer> {
  const [size] = runtime.results;
  const start = runtime.checked((error) => runtime.c._penlight_to_string(string, size, error));
  return runtime.copyOut(start, runtime.words().getUint32(size, true));
}

function readTensor(runtime: Runtime, tensor: Pointer): WireTensor {
  const { c } = runtime;
  const [first, second] = runtime.results;
  const words = runtime.words();
  const sizes = c._penlight_tensor_shape(tensor) >>> 0;
  return {
    id: 0,
    dtype: c._penlight_tensor_dtype(tensor),
    shape: Array.from({ length: c._penlight_tensor_rank(tensor) }, (_, i) =>
      Number(words.getBigInt64(sizes + 8 * i, true)),
    ),
    bytes: runtime.copyOut(c._penlight_tensor_data(tensor, first), words.getUint32(first, true)),
    quantization: c._penlight_tensor_quantization(tensor, first, second)
      ? { scale: words.getFloat64(first, true), zeroPoint: Number(words.getBigInt64(second, true)) }
      : undefined,
  };
}

/** Those of a list or a tuple, or the values of a dict. */
export function itemsOf(runtime: Runtime, value: Pointer): Pointer[] {
  const length = runtime.c._penlight_value_count(value);
  return Array.from({ length }, (_, i) => runtime.checked((error) => runtime.c._penlight_value_item(value, i, error)));
}

export function keyOf(runtime: Runtime, dict: Pointer, index: number): Wire {
  const key = runtime.checked((error) => runtime.c._penlight_value_key(dict, index, error));
  return readValue(runtime, key);
}

export function readValue(runtime: Runtime, value: Pointer): Wire {
  const { c } = runtime;
  const [first, second] = runtime.results;
  const after = (convert: (error: Pointer) => number): DataView => {
    runtime.checked(convert);
    return runtime.words();
  };
  switch (kinds.at(c._penlight_value_kind(value))) {
    case "none":
      return null;
    case "bool":
      return after((error) => c._penlight_to_bool(value, first, error)).getUint8(first) !== 0;
    case "int":
      return after((error) => c._penlight_to_int(value, first, error)).getBigInt64(first, true);
    case "float":
      return after((error) => c._penlight_to_float(value, first, error)).getFloat64(first, true);
    case "complex": {
      const words = after((error) => c._penlight_to_complex(value, first, second, error));
      return { real: words.getFloat64(first, true), imaginary: words.getFloat64(second, true) };
    }
    case "string":
      return decoder.decode(readBytes(runtime, value));
    case "tensor":
      return readTensor(runtime, value);
    case "list":
    case "tuple":
      return itemsOf(runtime, value).map((item) => readValue(runtime, item));
    case "dict":
      return new Map(itemsOf(runtime, value).map((item, i) => [keyOf(runtime, value, i), readValue(runtime, item)]));
    case undefined:
      throw new PenlightError("internal", "the result is of a kind that this package does not know");
  }
}
