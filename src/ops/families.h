#pragma once

namespace penlight::impl {

class Registry;

// A selective build keeps or drops a whole family, so a file keeps its rare operators in one of their own. The files
// do not include this one, so that a new family rebuilds none.
void add_properties(Registry& ops);
void add_views(Registry& ops);
void add_conversion(Registry& ops);
void add_factories(Registry& ops);
void add_arithmetic(Registry& ops);
void add_comparison(Registry& ops);
void add_logic(Registry& ops);
void add_choices(Registry& ops);
void add_unary(Registry& ops);
void add_complex(Registry& ops);
void add_special(Registry& ops);
void add_activations(Registry& ops);
void add_joining(Registry& ops);
void add_padding(Registry& ops);
void add_rearranging(Registry& ops);
void add_indexing(Registry& ops);
void add_subscripts(Registry& ops);
void add_masks(Registry& ops);
void add_reductions(Registry& ops);
void add_statistics(Registry& ops);
void add_sorting(Registry& ops);
void add_sets(Registry& ops);
void add_quantiles(Registry& ops);
void add_histograms(Registry& ops);
void add_segments(Registry& ops);
void add_calculus(Registry& ops);
void add_matmul(Registry& ops);
void add_other_products(Registry& ops);
void add_einsum(Registry& ops);
void add_lu(Registry& ops);
void add_symmetric(Registry& ops);
void add_qr(Registry& ops);
void add_spectra(Registry& ops);
void add_matrix_functions(Registry& ops);
void add_attention(Registry& ops);
void add_convolution(Registry& ops);
void add_pooling(Registry& ops);
void add_pooling_with_indices(Registry& ops);
void add_resizing(Registry& ops);
void add_sampling(Registry& ops);
void add_columns(Registry& ops);
void add_normalization(Registry& ops);
void add_recurrent(Registry& ops);
void add_fourier(Registry& ops);
void add_spectrogram(Registry& ops);
void add_audio(Registry& ops);
void add_windows(Registry& ops);
void add_losses(Registry& ops);
void add_margin_losses(Registry& ops);
void add_ctc_loss(Registry& ops);
void add_detection(Registry& ops);
void add_regions(Registry& ops);
void add_random(Registry& ops);
void add_distributions(Registry& ops);
void add_dropout(Registry& ops);
void add_embedding(Registry& ops);
void add_fake_quantization(Registry& ops);
void add_integer_weights(Registry& ops);
void add_torchao(Registry& ops);
void add_llama(Registry& ops);
void add_vulkan_forms(Registry& ops);
void add_vulkan_int8(Registry& ops);
void add_assertions(Registry& ops);
void add_gradients(Registry& ops);
void add_functional_forms(Registry& ops);
void add_core_forms(Registry& ops);
void add_inner_forms(Registry& ops);
void add_mkldnn_forms(Registry& ops);

}  // namespace penlight::impl
