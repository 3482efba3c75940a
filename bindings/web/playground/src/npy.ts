import { type DType, Tensor } from "penlight";

const dtypes: Partial<Record<string, DType>> = {
  b1: "bool",
  u1: "uint8",
  u2: "uint16",
  u4: "uint32",
  i1: "int8",
  i2: "int16",
  i4: "int32",
  i8: "int64",
  f2: "float16",
  f4: "float32",
  f8: "float64",
  c8: "complex64",
  c16: "complex128",
};

/** An array that NumPy's `save` wrote. */
export function readNpy(buffer: ArrayBuffer): Tensor {
  const text = (start: number, end: number): string => new TextDecoder().decode(buffer.slice(start, end));
  if (buffer.byteLength < 12 || text(1, 6) !== "NUMPY") throw new Error("it is not a .npy file");
  const words = new DataView(buffer);
  const end = words.getUint8(6) === 1 ? 10 + words.getUint16(8, true) : 12 + words.getUint32(8, true);
  const header = text(10, end);
  const [, order, code] = /'descr': *'([<>|=])(\w+)'/.exec(header) ?? ["", "", "records"];
  const sizes = /'shape': *\(([^)]*)\)/.exec(header)?.[1];
  const dtype = Object.hasOwn(dtypes, code) ? dtypes[code] : undefined;
  if (sizes === undefined) throw new Error("its header is damaged");
  if (!dtype) throw new Error(`its elements are ${code}, which no tensor has`);

  const shape = (sizes.match(/\d+/g) ?? []).map(Number);
  const size = shape.reduce((product, each) => product * each, Number(code.slice(1)));
  const bytes = new Uint8Array(buffer).subarray(end);
  if (bytes.length < size)
    throw new Error(`it is cut short: its shape needs ${size} bytes, and it has ${bytes.length}`);
  const { data } = Tensor.zeros(shape, dtype);
  const own = new Uint8Array(data.buffer);
  own.set(bytes.subarray(0, size));
  const step = data.BYTES_PER_ELEMENT;
  for (let at = 0; order === ">" && at < size; at += step) own.subarray(at, at + step).reverse();
  const byColumns = shape.map((_, axis) => shape.slice(0, axis).reduce((product, each) => product * each, 1));
  return new Tensor(data, shape, { dtype, strides: /'fortran_order': *True/.test(header) ? byColumns : undefined });
}
