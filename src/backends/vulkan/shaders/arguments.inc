// What each shader is told. Both GLSL and C++ read this file, so a struct keeps to what they lay out alike: 4-byte
// scalars and ivec4. Offsets and strides count elements.

const int kGroupSize = 128;  // The most that every device allows.
const int kMaxDims = 12;

// An operand of one element: its bits, or else where it lies in its buffer.
struct NumberArgument {
  int bits;
  int offset;    // Negative if the bits are given.
  int unused_1;  // GLSL rounds a struct up to 16 bytes.
  int unused_2;
};

const int kMaxChainSteps = 12;
const int kMaxChainTensors = 3;
const int kMaxChainScalars = 26;
// A step's source is a tensor, an earlier step, or a scalar.
const int kFirstStepSource = kMaxChainTensors;
const int kFirstScalarSource = kFirstStepSource + kMaxChainSteps;

// The families of operations that a chain's pipeline has code for, beside the cheap ones.
const int kWithExponentials = 1;
const int kWithAngles = 2;
const int kWithLongDivision = 4;

struct ChainArguments {
  ivec4 dims[kMaxDims];  // The size, and each tensor's stride.
  ivec4 offsets;
  // A step is: operation 6 bits, result's dtype 4, operands' dtype 4, and three sources of 6.
  ivec4 steps[kMaxChainSteps / 4];
  ivec4 scalars[kMaxChainScalars / 2];  // Each one's bytes, in two words.
  ivec4 scalar_dtypes[kMaxChainScalars / 4 + 1];
  int tensor_dtypes;  // 4 bits each.
  int step_count;
  int rank;
  int count;
};

const int kCopy = 0;
const int kGather = 1;
const int kCount = 2;

struct MoveArguments {
  ivec4 dims[kMaxDims];  // The size, and the strides of the source, the result and the index.
  int rank;
  int count;
  int source_offset;
  int result_offset;
  int index_offset;
  // Of the indexed side.
  int axis_size;
  int axis_stride;
  // Of a scatter, along the axis.
  int size;
  int source_step;
  int index_step;
};

const int kMaxConcatParts = 3;

struct ConcatArguments {
  ivec4 dims[kMaxDims];  // In the result's order: the size, and each part's stride.
  ivec4 offsets;
  ivec4 starts;  // Along the axis.
  int rank;
  int axis;
  int count;
};

// The input is [any, size, inner], and the result [any, count, inner].
struct ResampleArguments {
  int elements;
  int size;
  int count;
  int inner;
  int taps;
  int input_offset;
  int position_offset;
  int weight_offset;
};

struct EpilogueArguments {
  int bias_offset;
  int bias_stride;
  int residual_offset;
  int has_bounds;
  int lower;  // A float's bits.
  int upper;
  int unused_1;
  int unused_2;
};

// Where an epilogue finds its operands.
const int kWithBias = 1;
const int kWithResidual = 2;
const int kWithBiasBehindResult = 4;  // If there is no buffer left for it.

// As `Quantized::Shift`.
const int kNoShift = 0;
const int kZeroPoints = 1;
const int kOffsets = 2;

const int kLargestBuiltInFilter = 7;
const int kMatrixTile = 64;  // The side of a group's square, with cooperative matrices.

// How a window moves: x is down, and y across.
struct WindowArguments {
  ivec4 sizes;     // Of the input, then of the result.
  ivec4 kernel;    // Its size, then its dilation.
  ivec4 movement;  // The stride, then the padding before.
  ivec4 strides;   // Of the input's batch, rows, columns and channels.
};

// A matrix product is a convolution of pictures of one pixel, and a convolution's groups are a batch of products.
struct ProductArguments {
  ivec4 batch[kMaxDims];  // The size, and the strides of the input, the weights and the result.
  ivec4 weight_strides;   // Of the kernel's rows and columns, the depth, and the result's columns.
  WindowArguments window;
  EpilogueArguments epilogue;
  int batch_rank;
  int rows;
  int columns;
  int depth;
  int input_offset;
  int weight_offset;
  int result_row_stride;
  int bias_batch_stride;
  int tiles;
  int row_tiles;
  int blocks;       // Of columns.
  int block_width;  // In tiles.
  // Of quantized weights.
  int group_length;
  int center;
};

struct CorrelateArguments {
  WindowArguments window;
  ivec4 factor_strides;  // Of y's batch, rows, columns and channels.
  int count;
  int parts;
  int rows;  // Of y, in all pictures.
  int groups;
  int depth;    // The channels of x in a group.
  int columns;  // Those of y.
  int input_offset;
  int factor_offset;
};

const int kMaxPool = 0;
const int kAveragePool = 1;
const int kPaddedAveragePool = 2;

struct PoolArguments {
  WindowArguments window;
  ivec4 padded_ends;  // Where the padding after the input ends.
  int count;
  int channels;
  int input_offset;
};

// Rows, each of which some invocations of one group share.
struct RowArguments {
  ivec4 dims[kMaxDims];  // Those that count rows: the size, and the strides of the input and the result.
  NumberArgument epsilon;  // Of RMS norm, as the weights are.
  int weight_offset;       // Negative if there are none.
  int weight_step;
  int rank;
  int rows;
  int size;
  int input_offset;
  int input_step;
  int result_offset;
  int result_step;
  int lanes;
  int rows_are_adjacent;
  // A long row is reduced in parts, which count as rows of the last dimension.
  int parts;
  int whole_size;
  int chosen;    // How many positions a sort gives.
  float number;  // Normalize's epsilon, the least scale of a block, or what a sum is divided by.
};

const int kSoftmax = 0;
const int kLogSoftmax = 1;
const int kMaskedSoftmax = 2;  // A row of nothing but minus infinity gives zeros.
const int kNormalize = 3;      // To mean 0 and variance 1.
const int kRmsNorm = 4;
const int kRmsNormInOrder = 5;
const int kRoundRows = 6;  // As `Quantized::Rounding` says.
const int kRoundBlocks = 7;

// Each of these vectors is for x, the cosines, the sines and the result.
struct RotaryArguments {
  ivec4 dims[kMaxDims];  // Those that count rows: the size, and the operands' strides.
  ivec4 offsets;
  ivec4 steps;     // From one pair to the next.
  ivec4 partners;  // From the first of a pair to the second.
  int rank;
  int pairs;
  int count;
};

// As `Attention::Hiding`.
const int kHidesNone = 0;
const int kReplaces = 2;

const int kAttentionKeys = 64;  // In a tile.

// Here a head is all the queries that share their keys.
struct AttentionArguments {
  ivec4 query_dims[kMaxDims];  // The size, and the strides of the queries and the mask.
  ivec4 head_dims[kMaxDims];   // The size, and the strides of the keys and the values.
  ivec4 offsets;               // Of the queries, the keys, the values and the mask.
  ivec4 steps;                 // Along their last dimensions.
  NumberArgument scale;
  NumberArgument count;
  int query_rank;
  int head_rank;
  int key_stride;
  int value_stride;
  int queries;  // Of a head.
  int positions;
  int depth;
  int width;
  int capacity;
  int elements;  // Of the result.
  int blocks;    // Of a head's queries.
  int parts;
  int masking;
  int later_keys;
  int queries_are_last;
  int zeroes_masked_rows;
  int skips_hidden;
};

struct LstmArguments {
  ivec4 gate_strides;
  ivec4 weight_strides;
  int gate_offset;
  int weight_offset;
  int steps;
  int batch;
  int hidden;
  int reverse;
};
