import { PenlightError } from "./error.js";
import { Tensor } from "./tensor.js";

/** Red, green, blue and alpha, row by row, as a canvas's `getImageData` gives them. */
export interface Pixels {
  data: Uint8Array | Uint8ClampedArray;
  width: number;
  height: number;
}

export interface PictureOptions {
  /** One channel, as from torchvision's `Grayscale()`. */
  grey?: boolean;
  /** For each channel, or one for all. The defaults are ImageNet's, or 0 and 1 if it is grey. */
  mean?: readonly number[];
  std?: readonly number[];
}

/** float32 [1, channels, height, width], as from torchvision's `ToTensor()` and `Normalize()`. Alpha is ignored. */
export function pictureToTensor({ data, width, height }: Pixels, options: PictureOptions = {}): Tensor {
  const { grey = false, mean = grey ? [0] : [0.485, 0.456, 0.406], std = grey ? [1] : [0.229, 0.224, 0.225] } = options;
  const channels = grey ? 1 : 3;
  const count = width * height;
  if (data.length !== 4 * count) {
    throw new PenlightError(
      "invalidArgument",
      `${width} by ${height} pixels need ${4 * count} bytes, got ${data.length}`,
    );
  }
  if ([mean, std].some(({ length }) => length !== 1 && length !== channels)) {
    throw new PenlightError("invalidArgument", `mean and std must each have one number, or ${channels}`);
  }
  // PIL's weights and rounding.
  const brightness = (at: number): number =>
    (data[at] * 19595 + data[at + 1] * 38470 + data[at + 2] * 7471 + 0x8000) >> 16;
  const numbers = new Float32Array(channels * count);
  for (let channel = 0; channel < channels; ++channel) {
    const offset = mean[channel % mean.length];
    const spread = std[channel % std.length];
    for (let i = 0; i < count; ++i) {
      numbers[channel * count + i] = ((grey ? brightness(4 * i) : data[4 * i + channel]) / 255 - offset) / spread;
    }
  }
  return new Tensor(numbers, [1, channels, height, width]);
}
