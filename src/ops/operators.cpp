#include "ops/operators.h"

#include "ops/families.h"

namespace penlight::impl {

void add_tensor_operators(Registry& ops) {
  // Some names, such as aten::max, have overloads in several families, so this is also their order.
  add_properties(ops);
  add_views(ops);
  add_conversion(ops);
  add_factories(ops);
  add_arithmetic(ops);
  add_comparison(ops);
  add_unary(ops);
  add_complex(ops);
  add_activations(ops);
  add_joining(ops);
  add_padding(ops);
  add_rearranging(ops);
  add_indexing(ops);
  add_subscripts(ops);
  add_masks(ops);
  add_reductions(ops);
  add_statistics(ops);
  add_sorting(ops);
  add_matmul(ops);
  add_einsum(ops);
  add_attention(ops);
  add_convolution(ops);
  add_pooling(ops);
  add_resizing(ops);
  add_sampling(ops);
  add_normalization(ops);
  add_recurrent(ops);
  add_fourier(ops);
  add_spectrogram(ops);
  add_losses(ops);
  add_detection(ops);
  add_random(ops);
  add_assertions(ops);
  // These two derive operators from those above.
  add_functional_forms(ops);
  add_core_forms(ops);
}

}  // namespace penlight::impl
