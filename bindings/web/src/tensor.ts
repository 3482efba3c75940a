import { PenlightError } from "./error.js";

// The numbers are PyTorch's. The first type that has an array is that array's default.
const dtypes = {
  uint8: [0, Uint8Array],
  int8: [1, Int8Array],
  int16: [2, Int16Array],
  int32: [3, Int32Array],
  int64: [4, BigInt64Array],
  uint16: [27, Uint16Array],
  uint32: [28, Uint32Array],
  float32: [6, Float32Array],
  float64: [7, Float64Array],
  bool: [11, Uint8Array],
  float16: [5, Uint16Array],
  bfloat16: [15, Uint16Array],
  complex64: [9, Float32Array],
  complex128: [10, Float64Array],
} as const;

export type DType = keyof typeof dtypes;

export type TensorData =
  | Uint8Array
  | Int8Array
  | Uint16Array
  | Int16Array
  | Uint32Array
  | Int32Array
  | BigInt64Array
  | Float32Array
  | Float64Array;

/** An element q stands for `(q - zeroPoint) * scale`. */
export interface Quantization {
  scale: number;
  zeroPoint: number;
}

export interface TensorOptions {
  /** For a type that has no array of its own. 16-bit floats are their bits, and complex numbers are pairs. */
  dtype?: DType;
  /** In elements, for an argument that is not contiguous, such as a channels-last picture. */
  strides?: readonly number[] | undefined;
  quantization?: Quantization | undefined;
  /** For a model that calls `backward()`. */
  requiresGrad?: boolean;
}

const names = Object.keys(dtypes) as DType[];

export function numberOfDType(dtype: DType): number {
  return dtypes[dtype][0];
}

export function dtypeWithNumber(number: number): DType {
  const found = names.find((name) => numberOfDType(name) === number);
  if (!found) throw new PenlightError("unsupported", `JavaScript has no array for PyTorch's type ${number}`);
  return found;
}

export function arrayOver(buffer: ArrayBuffer, dtype: DType): TensorData {
  return new dtypes[dtype][1](buffer);
}

/** Such as "Float32Array", even if it comes from another frame. */
export function classOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

function refuse(message: string): never {
  throw new PenlightError("invalidArgument", message);
}

function fromFloat16(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  const sign = bits >> 15 ? -1 : 1;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
}

/** A typed array with a shape. It is plain memory of the page's, and needs no freeing. */
export class Tensor {
  readonly data: TensorData;
  readonly shape: readonly number[];
  readonly dtype: DType;
  readonly strides: readonly number[] | undefined;
  readonly quantization: Quantization | undefined;
  readonly requiresGrad: boolean;

  /** It keeps `data` itself, so one array can be refilled for every frame. By default the shape has one dimension. */
  constructor(data: TensorData, shape?: readonly number[], options: TensorOptions = {}) {
    const given = classOf(data);
    const dtype = options.dtype ?? names.find((name) => dtypes[name][1].name === given);
    if (!dtype) refuse(`a tensor needs a typed array, such as a Float32Array, but got ${given}`);
    if (!names.includes(dtype)) refuse(`there is no dtype ${dtype}; there are ${names.join(", ")}`);
    if (dtypes[dtype][1].name !== given) refuse(`${dtype} needs a ${dtypes[dtype][1].name}, but got ${given}`);

    const held = data.length / (dtype.startsWith("complex") ? 2 : 1);
    this.shape = [...(shape ?? [held])];
    if (!this.shape.every((size) => Number.isSafeInteger(size) && size >= 0)) {
      refuse(`the sizes of a shape must be whole numbers from 0, but got [${this.shape.join()}]`);
    }
    const { strides } = options;
    const count = this.shape.reduce((product, size) => product * size, 1);
    if (!strides && count !== held) {
      refuse(`the shape [${this.shape.join()}] has ${count} elements, but the array has ${held}`);
    }
    if (strides && (strides.length !== this.shape.length || !strides.every(Number.isSafeInteger))) {
      refuse(`the strides [${strides.join()}] must be a whole number for each size of [${this.shape.join()}]`);
    }
    this.data = data;
    this.dtype = dtype;
    this.strides = strides && [...strides];
    this.quantization = options.quantization;
    this.requiresGrad = options.requiresGrad ?? false;
  }

  static zeros(shape: readonly number[], dtype: DType = "float32"): Tensor {
    const length = shape.reduce((product, size) => product * size, dtype.startsWith("complex") ? 2 : 1);
    return new Tensor(new dtypes[dtype][1](Math.max(length, 0)), shape, { dtype });
  }

  /** The numbers that `data` stands for, in its order. It is `data` itself if that has them. */
  toFloat32(): Float32Array {
    const { data, dtype, quantization } = this;
    if (data instanceof Float32Array) return data;
    if (data instanceof BigInt64Array) return Float32Array.from(data, Number);
    if (dtype === "float16") return Float32Array.from(data, fromFloat16);
    if (dtype === "bfloat16") return new Float32Array(Uint32Array.from(data, (bits) => bits << 16).buffer);
    if (quantization) return Float32Array.from(data, (q) => (q - quantization.zeroPoint) * quantization.scale);
    return Float32Array.from(data);
  }

  /** Such as "float32[1,1000]". */
  toString(): string {
    return `${this.dtype}[${this.shape.join()}]`;
  }
}
