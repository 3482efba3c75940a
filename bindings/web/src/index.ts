export { type ErrorCode, PenlightError } from "./error.js";
export type { MethodInfo, ModelInfo, Obstacle, ParameterInfo } from "./info.js";
export type { Limit } from "./loading.js";
export { type CallOptions, type KernelTime, type LoadOptions, Module } from "./module.js";
export { type PictureOptions, pictureToTensor, type Pixels } from "./picture.js";
export type { Progress, Source } from "./sources.js";
export { type DType, type Quantization, Tensor, type TensorData, type TensorOptions } from "./tensor.js";
export { type Argument, Complex, Float, type Value } from "./value.js";
