// What is known of a model before any call.

import type { Wire } from "./protocol.js";
import { type DType, dtypeWithNumber } from "./tensor.js";
import { recordFromWire } from "./value.js";

export interface ParameterInfo {
  name: string;
  /** As Python spells it, such as "Optional[Tensor]". */
  type: string;
  /** As Python spells it. Empty if the argument must be given. */
  defaultValue: string;
  /** Of a tensor, where the file says: .pt2 and .pte files do. A size that the file leaves open is -1. */
  dtype: DType | null;
  shape: number[] | null;
  /** All that such a file says, for people. Otherwise empty. */
  declared: string;
}

/** Something that a method's code needs and Penlight lacks, such as an operator. */
export interface Obstacle {
  cause: string;
  hint: string;
  /** Those that need it. An empty name is the root module. */
  layers: string[];
  /** Whether every call meets it. Otherwise it lies on a branch that depends on the arguments. */
  isCertain: boolean;
}

export interface MethodInfo {
  name: string;
  parameters: ParameterInfo[];
  resultType: string;
  obstacles: Obstacle[];
  /** Whether it takes nothing, and only returns a stored value. */
  isConstant: boolean;
}

export interface ModelInfo {
  /** For people, such as "TorchScript, version 3". */
  format: string;
  weightBytes: number;
  methods: MethodInfo[];
  operators: { name: string; supported: boolean }[];
  /** What the author saved with `_extra_files`. */
  extraFiles: Map<string, Uint8Array>;
  /** What is likely a mistake of the author's, such as saving in training mode. */
  warnings: string[];
}

export function infoFromWire(wire: Wire, extraFiles: Map<string, Uint8Array>): ModelInfo {
  const info = recordFromWire(wire) as ModelInfo;
  for (const parameter of info.methods.flatMap((method) => method.parameters)) {
    if (parameter.dtype !== null) parameter.dtype = dtypeWithNumber(Number(parameter.dtype));
  }
  return { ...info, extraFiles };
}
