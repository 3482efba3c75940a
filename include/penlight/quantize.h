#pragma once

namespace penlight {

/// What the weights of linear layers and embeddings become as a model loads. See docs/guides/quantization.md.
enum class Quantize {
  None,
  Float16,
  Int8,  ///< In blocks of 32, against inputs that are rounded to int8 in the same blocks.
  Int4,  ///< The same. The few layers that suffer most from 4 bits get 8.
};

}  // namespace penlight
