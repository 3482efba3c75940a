// Penlight for Objective-C and Swift. docs/guides/ios.md has examples.
//
// Arguments and results are Foundation's own objects: NSNull for None, NSNumber for a bool, an int or a float,
// NSString, NSArray for a list or a tuple, NSDictionary, and PLTensor.
#import <Foundation/Foundation.h>

NS_ASSUME_NONNULL_BEGIN

/// An error's `localizedDescription` has the cause, where in the model it happened, and what to do about it.
FOUNDATION_EXPORT NSString* const PLErrorDomain NS_SWIFT_NAME(PenlightErrorDomain);

typedef NS_ERROR_ENUM(PLErrorDomain, PLError){
    PLErrorIO NS_SWIFT_NAME(io) = 1, PLErrorInvalidModel = 2, PLErrorUnsupported = 3, PLErrorInvalidArgument = 4,
                            PLErrorRaised = 5,  ///< The model's own code raised an exception.
                            PLErrorOutOfMemory = 6, PLErrorInternal = 7, PLErrorCancelled = 8, PLErrorClosed = 9,
                            PLErrorDevice = 10,
} NS_SWIFT_NAME(PenlightError);

/// The numbers are PyTorch's.
typedef NS_ENUM(NSInteger, PLDataType) {
  PLDataTypeUInt8 NS_SWIFT_NAME(uint8) = 0, PLDataTypeInt8 = 1, PLDataTypeInt16 = 2, PLDataTypeInt32 = 3, PLDataTypeInt64 = 4,
      PLDataTypeFloat16 = 5, PLDataTypeFloat32 = 6, PLDataTypeFloat64 = 7, PLDataTypeComplex64 = 9,
      PLDataTypeComplex128 = 10, PLDataTypeBool = 11,
      PLDataTypeBFloat16 NS_SWIFT_NAME(bfloat16) = 15,
                                       PLDataTypeUInt16 NS_SWIFT_NAME(uint16) = 27,
                                                                      PLDataTypeUInt32 NS_SWIFT_NAME(uint32) = 28,
                                       } NS_SWIFT_NAME(DataType);

/// A result has memory of its own, and outlives its module.
NS_SWIFT_NAME(Tensor)
@interface PLTensor : NSObject {
 @private
  struct penlight_value* _handle;
  NSData* _owner;
}

+ (instancetype)new NS_UNAVAILABLE;
- (instancetype)init NS_UNAVAILABLE;

/// Contiguous elements. Immutable data is shared, and mutable data is copied.
- (nullable instancetype)initWithData:(NSData*)data
                                shape:(NSArray<NSNumber*>*)shape
                             dataType:(PLDataType)dataType
                                error:(NSError**)error;

/// Over the caller's memory, which must outlive the tensor. It is read at each call, so it can be refilled for every
/// frame, and what a model writes into its argument appears there. `strides` count elements; nil means contiguous.
- (nullable instancetype)initWithBytesNoCopy:(void*)bytes
                                      length:(NSUInteger)length
                                       shape:(NSArray<NSNumber*>*)shape
                                     strides:(nullable NSArray<NSNumber*>*)strides
                                    dataType:(PLDataType)dataType
                                       error:(NSError**)error;

/// Of a quantized tensor, that of its integers.
@property(nonatomic, readonly) PLDataType dataType;
@property(nonatomic, readonly) NSArray<NSNumber*>* shape;
/// The memory from the first element to the last, which lives as long as the tensor.
@property(nonatomic, readonly, nullable) const void* bytes NS_RETURNS_INNER_POINTER;
@property(nonatomic, readonly) NSUInteger length;
/// A copy of that memory.
@property(nonatomic, readonly) NSData* data;

/// In a quantized tensor, q stands for (q - zeroPoint) * scale.
@property(nonatomic, readonly, getter=isQuantized) BOOL quantized;
@property(nonatomic, readonly) double scale;
@property(nonatomic, readonly) NSInteger zeroPoint;

/// The same integers as a quantized tensor.
- (nullable PLTensor*)quantizedWithScale:(double)scale
                               zeroPoint:(NSInteger)zeroPoint
                                   error:(NSError**)error NS_SWIFT_NAME(quantized(scale:zeroPoint:));
/// A contiguous copy, converted as PyTorch's `Tensor.to` would.
- (nullable PLTensor*)convertedTo:(PLDataType)dataType error:(NSError**)error NS_SWIFT_NAME(converted(to:));

@end

/// Stops the calls that it is given to, with PLErrorCancelled.
NS_SWIFT_NAME(Cancellation)
@interface PLCancellation : NSObject {
 @private
  struct penlight_cancellation* _handle;
}

/// Any thread may call it. It lasts: later calls that are given this object fail at once.
- (void)cancel;

@end

/// What the weights of linear layers and embeddings become as a model loads.
typedef NS_ENUM(NSInteger, PLQuantize) {
  PLQuantizeNone,
  PLQuantizeFloat16,
  PLQuantizeInt8,
  PLQuantizeInt4,
} NS_SWIFT_NAME(Quantize);

NS_SWIFT_NAME(LoadOptions)
@interface PLLoadOptions : NSObject {
 @private
  NSInteger _threads;
  NSArray<NSString*>* _dataFiles;
  NSDictionary<NSString*, NSNumber*>* _limits;
  BOOL _ignoresChecksums;
  BOOL _eval;
  BOOL _mapsFiles;
  PLQuantize _quantize;
  BOOL _float16Arithmetic;
}

/// The threads that one call may use. 0, the default, means every core.
@property(nonatomic) NSInteger threads;
/// The paths of the .ptd files that hold an ExecuTorch program's weights.
@property(nonatomic, copy, nullable) NSArray<NSString*>* dataFiles;
/// What the model may ask of the app, by the names in penlight/limits.h, such as "memory_bytes" and "milliseconds".
@property(nonatomic, copy, nullable) NSDictionary<NSString*, NSNumber*>* limits;
/// Saves reading the whole file at load, but damaged weights then go unnoticed.
@property(nonatomic) BOOL ignoresChecksums;
/// Puts the model in eval mode. Otherwise it is in the mode that it was saved in.
@property(nonatomic) BOOL eval;
/// Maps the model's own files, and not private copies. They must then not change while it is open.
@property(nonatomic) BOOL mapsFiles;
/// Makes the model smaller and faster, and changes its results a little.
@property(nonatomic) PLQuantize quantize;
/// Multiplies 16-bit floats where the processor can. That is faster, keeps three digits, and overflows above 65,504.
@property(nonatomic) BOOL float16Arithmetic;

@end

/// A loaded model. Any number of threads may call it at once, and it stays usable after an error.
NS_SWIFT_NAME(Module)
@interface PLModule : NSObject {
 @private
  struct penlight_module* _handle;
  NSDictionary<NSString*, id>* _info;
}

+ (instancetype)new NS_UNAVAILABLE;
- (instancetype)init NS_UNAVAILABLE;

/// Reads a .pt, .ptl, .pt2 or .pte file, whatever its name.
- (nullable instancetype)initWithPath:(NSString*)path error:(NSError**)error;
- (nullable instancetype)initWithPath:(NSString*)path options:(nullable PLLoadOptions*)options error:(NSError**)error;
- (nullable instancetype)initWithData:(NSData*)data options:(nullable PLLoadOptions*)options error:(NSError**)error;

/// The methods with their parameters, under the keys that `penlight_module_info` in c_api.h lists. Each of the
/// "extra_files" is an NSData.
@property(nonatomic, readonly) NSDictionary<NSString*, id>* info;

/// For a model from one tensor to one tensor. If the result is anything else, the error says what.
- (nullable PLTensor*)forwardTensor:(PLTensor*)input error:(NSError**)error NS_SWIFT_NAME(forward(tensor:));
- (nullable id)forward:(NSArray*)arguments error:(NSError**)error;
- (nullable id)call:(NSString*)method arguments:(NSArray*)arguments error:(NSError**)error NS_SWIFT_NAME(call(_:_:));
- (nullable id)call:(NSString*)method
          arguments:(NSArray*)arguments
       cancellation:(nullable PLCancellation*)cancellation
              error:(NSError**)error NS_SWIFT_NAME(call(_:_:cancellation:));

/// A further session of this model, with the state that the file has, as for a second stream or chat. It shares the
/// weights and runs at the same time as the others. Each is closed on its own.
- (nullable PLModule*)sessionAndReturnError:(NSError**)error NS_SWIFT_NAME(newSession());
/// The same with a copy of this session's state and random numbers, as they are now.
- (nullable PLModule*)forkAndReturnError:(NSError**)error NS_SWIFT_NAME(fork());
/// Gives this session the file's state again.
- (BOOL)resetAndReturnError:(NSError**)error NS_SWIFT_NAME(reset());

/// Restarts the model's random numbers, as `torch.manual_seed` does.
- (BOOL)seed:(uint64_t)seed error:(NSError**)error;

/// Frees the plans, packed weights and working memory, as for a memory warning. The next call makes them again.
- (void)releaseMemory;

/// Frees the model once the calls in progress have ended. Later calls fail with PLErrorClosed.
- (void)close;

@end

/// Trains a module's weights, which the module's own calls then use. It keeps the model in memory while it lives.
/// A layer is one of PyTorch's names, such as "fc.weight", or the start of some up to a dot; "" is the whole model.
NS_SWIFT_NAME(Trainer)
@interface PLTrainer : NSObject {
 @private
  struct penlight_trainer* _handle;
}

+ (instancetype)new NS_UNAVAILABLE;
- (instancetype)init NS_UNAVAILABLE;

/// The options are those of docs/guides/training.md, such as `@{@"optimizer" : @"adamw", @"learning_rate" : @0.01}`.
- (nullable instancetype)initWithModule:(PLModule*)module
                                options:(nullable NSDictionary<NSString*, id>*)options
                                  error:(NSError**)error;

/// "updates", "learning_rate", and "warnings" of what the file keeps from being trained as in PyTorch.
- (nullable NSDictionary<NSString*, id>*)statusWithError:(NSError**)error NS_SWIFT_NAME(status());
/// Each has a "name", "dtype", "shape", "is_parameter" and "is_trainable".
- (nullable NSArray<NSDictionary<NSString*, id>*>*)weightsWithError:(NSError**)error NS_SWIFT_NAME(weights());
/// A copy.
- (nullable PLTensor*)weight:(NSString*)name error:(NSError**)error;
- (BOOL)setWeight:(NSString*)name to:(PLTensor*)value error:(NSError**)error;
- (BOOL)setTrainable:(BOOL)trainable layer:(NSString*)layer error:(NSError**)error;
/// PyTorch's train and eval modes, for dropout and running statistics.
- (BOOL)setTraining:(BOOL)training layer:(NSString*)layer error:(NSError**)error;
- (BOOL)setLearningRate:(double)rate error:(NSError**)error;
/// `backward` and `update` in one, which is faster. Returns the loss before the update.
- (nullable NSNumber*)step:(NSArray*)arguments target:(nullable PLTensor*)target error:(NSError**)error;
/// Adds the gradients of one batch to those of earlier ones, and returns the loss.
- (nullable NSNumber*)backward:(NSArray*)arguments target:(nullable PLTensor*)target error:(NSError**)error;
/// The loss alone.
- (nullable NSNumber*)evaluate:(NSArray*)arguments target:(nullable PLTensor*)target error:(NSError**)error;
/// The gradient of the loss for each floating-point tensor in the arguments, depth first.
- (nullable NSArray<PLTensor*>*)inputGradients:(NSArray*)arguments
                                        target:(nullable PLTensor*)target
                                         error:(NSError**)error;
/// A copy of what `backward` has added up, or NSNull.
- (nullable id)gradient:(NSString*)name error:(NSError**)error;
/// Moves the weights by their gradients, and clears those.
- (BOOL)updateWithError:(NSError**)error NS_SWIFT_NAME(update());
- (BOOL)clearGradientsWithError:(NSError**)error NS_SWIFT_NAME(clearGradients());
/// The `state_dict`, as a safetensors file.
- (BOOL)saveWeights:(NSString*)path error:(NSError**)error;
- (BOOL)loadWeights:(NSString*)path error:(NSError**)error;
/// The weights, with the optimiser's state, the learning rate, the random numbers and `notes`.
- (BOOL)saveCheckpoint:(NSString*)path notes:(nullable NSDictionary<NSString*, NSString*>*)notes error:(NSError**)error;
/// Returns the notes.
- (nullable NSDictionary<NSString*, NSString*>*)loadCheckpoint:(NSString*)path error:(NSError**)error;

@end

NS_ASSUME_NONNULL_END

#import <PenlightKit/PLTasks.h>
