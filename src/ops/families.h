#pragma once

namespace penlight::impl {

class Registry;

// Each is defined in the file of its name. Those files do not include this one, so that a new family rebuilds none.
void add_properties(Registry& ops);
void add_views(Registry& ops);
void add_conversion(Registry& ops);
void add_factories(Registry& ops);
void add_arithmetic(Registry& ops);
void add_comparison(Registry& ops);
void add_unary(Registry& ops);
void add_complex(Registry& ops);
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
void add_matmul(Registry& ops);
void add_einsum(Registry& ops);
void add_attention(Registry& ops);
void add_convolution(Registry& ops);
void add_pooling(Registry& ops);
void add_resizing(Registry& ops);
void add_sampling(Registry& ops);
void add_normalization(Registry& ops);
void add_recurrent(Registry& ops);
void add_fourier(Registry& ops);
void add_spectrogram(Registry& ops);
void add_losses(Registry& ops);
void add_detection(Registry& ops);
void add_random(Registry& ops);
void add_assertions(Registry& ops);
void add_functional_forms(Registry& ops);
void add_core_forms(Registry& ops);

}  // namespace penlight::impl
