#include "ops/operators.h"

#include "ops/families.h"
#include "ops/family.h"

namespace penlight::impl {

void add_tensor_operators(Registry& ops) {
  // Some names, such as aten::max, have overloads in several families, so this is also their order.
  PENLIGHT_FAMILY(ops, add_properties);
  PENLIGHT_FAMILY(ops, add_views);
  PENLIGHT_FAMILY(ops, add_conversion);
  PENLIGHT_FAMILY(ops, add_factories);
  PENLIGHT_FAMILY(ops, add_arithmetic);
  PENLIGHT_FAMILY(ops, add_comparison);
  PENLIGHT_FAMILY(ops, add_logic);
  PENLIGHT_FAMILY(ops, add_choices);
  PENLIGHT_FAMILY(ops, add_unary);
  PENLIGHT_FAMILY(ops, add_complex);
  PENLIGHT_FAMILY(ops, add_special);
  PENLIGHT_FAMILY(ops, add_activations);
  PENLIGHT_FAMILY(ops, add_joining);
  PENLIGHT_FAMILY(ops, add_padding);
  PENLIGHT_FAMILY(ops, add_rearranging);
  PENLIGHT_FAMILY(ops, add_indexing);
  PENLIGHT_FAMILY(ops, add_subscripts);
  PENLIGHT_FAMILY(ops, add_masks);
  PENLIGHT_FAMILY(ops, add_reductions);
  PENLIGHT_FAMILY(ops, add_statistics);
  PENLIGHT_FAMILY(ops, add_sorting);
  PENLIGHT_FAMILY(ops, add_sets);
  PENLIGHT_FAMILY(ops, add_quantiles);
  PENLIGHT_FAMILY(ops, add_histograms);
  PENLIGHT_FAMILY(ops, add_segments);
  PENLIGHT_FAMILY(ops, add_calculus);
  PENLIGHT_FAMILY(ops, add_matmul);
  PENLIGHT_FAMILY(ops, add_other_products);
  PENLIGHT_FAMILY(ops, add_einsum);
  PENLIGHT_FAMILY(ops, add_lu);
  PENLIGHT_FAMILY(ops, add_symmetric);
  PENLIGHT_FAMILY(ops, add_qr);
  PENLIGHT_FAMILY(ops, add_spectra);
  PENLIGHT_FAMILY(ops, add_matrix_functions);
  PENLIGHT_FAMILY(ops, add_attention);
  PENLIGHT_FAMILY(ops, add_convolution);
  PENLIGHT_FAMILY(ops, add_pooling);
  PENLIGHT_FAMILY(ops, add_pooling_with_indices);
  PENLIGHT_FAMILY(ops, add_resizing);
  PENLIGHT_FAMILY(ops, add_sampling);
  PENLIGHT_FAMILY(ops, add_columns);
  PENLIGHT_FAMILY(ops, add_normalization);
  PENLIGHT_FAMILY(ops, add_recurrent);
  PENLIGHT_FAMILY(ops, add_fourier);
  PENLIGHT_FAMILY(ops, add_spectrogram);
  PENLIGHT_FAMILY(ops, add_audio);
  PENLIGHT_FAMILY(ops, add_windows);
  PENLIGHT_FAMILY(ops, add_losses);
  PENLIGHT_FAMILY(ops, add_margin_losses);
  PENLIGHT_FAMILY(ops, add_ctc_loss);
  PENLIGHT_FAMILY(ops, add_detection);
  PENLIGHT_FAMILY(ops, add_regions);
  PENLIGHT_FAMILY(ops, add_random);
  PENLIGHT_FAMILY(ops, add_distributions);
  PENLIGHT_FAMILY(ops, add_dropout);
  PENLIGHT_FAMILY(ops, add_embedding);
  PENLIGHT_FAMILY(ops, add_fake_quantization);
  PENLIGHT_FAMILY(ops, add_integer_weights);
  PENLIGHT_FAMILY(ops, add_torchao);
  PENLIGHT_FAMILY(ops, add_llama);
  PENLIGHT_FAMILY(ops, add_vulkan_forms);
  PENLIGHT_FAMILY(ops, add_vulkan_int8);
  PENLIGHT_FAMILY(ops, add_assertions);
  PENLIGHT_FAMILY(ops, add_gradients);
  // These derive operators from those above.
  PENLIGHT_FAMILY(ops, add_functional_forms);
  PENLIGHT_FAMILY(ops, add_core_forms);
  PENLIGHT_FAMILY(ops, add_inner_forms);
  PENLIGHT_FAMILY(ops, add_mkldnn_forms);
}

}  // namespace penlight::impl
