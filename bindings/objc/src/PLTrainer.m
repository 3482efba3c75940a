#import "PLValues.h"

// These two read `*failure` only once the call that is their first argument has set it.
static id Object(penlight_value* value, penlight_error** failure, NSError** error) {
  if (value == NULL) return PLFail(*failure, error);
  id object = PLObjectOf(value);
  penlight_value_free(value);
  return object;
}

static BOOL Succeeded(bool succeeded, penlight_error** failure, NSError** error) {
  if (!succeeded) PLFail(*failure, error);
  return succeeded;
}

static penlight_value* NewResult(penlight_trainer* trainer, penlight_pass pass, NSArray* arguments, PLTensor* target,
                                 penlight_error** failure) {
  penlight_value* list = PLNewValue(arguments, failure);
  if (list == NULL) return NULL;
  penlight_value* result =
      penlight_trainer_run(trainer, pass, PLItemsOf(list), penlight_value_count(list), [target handle], failure);
  penlight_value_free(list);
  return result;
}

static bool SaveCheckpoint(penlight_trainer* trainer, NSString* path, NSDictionary* notes, penlight_error** failure) {
  penlight_value* dict = PLNewValue(notes != nil ? notes : @{}, failure);
  const bool is_saved = dict != NULL && penlight_trainer_save_checkpoint(trainer, [path UTF8String], dict, failure);
  penlight_value_free(dict);
  return is_saved;
}

@implementation PLTrainer

- (instancetype)initWithModule:(PLModule*)module options:(NSDictionary<NSString*, id>*)options error:(NSError**)error {
  self = [super init];
  if (self == nil) return nil;
  penlight_error* failure = NULL;
  penlight_value* dict = PLNewValue(options != nil ? options : @{}, &failure);
  if (dict != NULL) _handle = penlight_trainer_new([module handle], dict, &failure);
  penlight_value_free(dict);
  if (_handle != NULL) return self;
  [self release];
  return PLFail(failure, error);
}

- (void)dealloc {
  penlight_trainer_free(_handle);
  [super dealloc];
}

- (NSDictionary<NSString*, id>*)statusWithError:(NSError**)error {
  penlight_error* failure = NULL;
  return Object(penlight_trainer_status(_handle, &failure), &failure, error);
}

- (NSArray<NSDictionary<NSString*, id>*>*)weightsWithError:(NSError**)error {
  penlight_error* failure = NULL;
  return Object(penlight_trainer_weights(_handle, &failure), &failure, error);
}

- (PLTensor*)weight:(NSString*)name error:(NSError**)error {
  penlight_error* failure = NULL;
  return Object(penlight_trainer_weight(_handle, [name UTF8String], &failure), &failure, error);
}

- (BOOL)setWeight:(NSString*)name to:(PLTensor*)value error:(NSError**)error {
  penlight_error* failure = NULL;
  return Succeeded(penlight_trainer_set_weight(_handle, [name UTF8String], [value handle], &failure), &failure, error);
}

- (BOOL)setTrainable:(BOOL)trainable layer:(NSString*)layer error:(NSError**)error {
  penlight_error* failure = NULL;
  return Succeeded(penlight_trainer_set_trainable(_handle, [layer UTF8String], trainable, &failure), &failure, error);
}

- (BOOL)setTraining:(BOOL)training layer:(NSString*)layer error:(NSError**)error {
  penlight_error* failure = NULL;
  return Succeeded(penlight_trainer_set_training(_handle, [layer UTF8String], training, &failure), &failure, error);
}

- (BOOL)setLearningRate:(double)rate error:(NSError**)error {
  penlight_error* failure = NULL;
  return Succeeded(penlight_trainer_set_learning_rate(_handle, rate, &failure), &failure, error);
}

- (NSNumber*)step:(NSArray*)arguments target:(PLTensor*)target error:(NSError**)error {
  penlight_error* failure = NULL;
  return Object(NewResult(_handle, PENLIGHT_PASS_STEP, arguments, target, &failure), &failure, error);
}

- (NSNumber*)backward:(NSArray*)arguments target:(PLTensor*)target error:(NSError**)error {
  penlight_error* failure = NULL;
  return Object(NewResult(_handle, PENLIGHT_PASS_BACKWARD, arguments, target, &failure), &failure, error);
}

- (NSNumber*)evaluate:(NSArray*)arguments target:(PLTensor*)target error:(NSError**)error {
  penlight_error* failure = NULL;
  return Object(NewResult(_handle, PENLIGHT_PASS_EVALUATE, arguments, target, &failure), &failure, error);
}

- (NSArray<PLTensor*>*)inputGradients:(NSArray*)arguments target:(PLTensor*)target error:(NSError**)error {
  penlight_error* failure = NULL;
  return Object(NewResult(_handle, PENLIGHT_PASS_INPUT_GRADIENTS, arguments, target, &failure), &failure, error);
}

- (id)gradient:(NSString*)name error:(NSError**)error {
  penlight_error* failure = NULL;
  return Object(penlight_trainer_gradient(_handle, [name UTF8String], &failure), &failure, error);
}

- (BOOL)updateWithError:(NSError**)error {
  penlight_error* failure = NULL;
  return Succeeded(penlight_trainer_update(_handle, &failure), &failure, error);
}

- (BOOL)clearGradientsWithError:(NSError**)error {
  penlight_error* failure = NULL;
  return Succeeded(penlight_trainer_clear_gradients(_handle, &failure), &failure, error);
}

- (BOOL)saveWeights:(NSString*)path error:(NSError**)error {
  penlight_error* failure = NULL;
  return Succeeded(penlight_trainer_save_weights(_handle, [path UTF8String], &failure), &failure, error);
}

- (BOOL)loadWeights:(NSString*)path error:(NSError**)error {
  penlight_error* failure = NULL;
  return Succeeded(penlight_trainer_load_weights(_handle, [path UTF8String], &failure), &failure, error);
}

- (BOOL)saveCheckpoint:(NSString*)path notes:(NSDictionary<NSString*, NSString*>*)notes error:(NSError**)error {
  penlight_error* failure = NULL;
  return Succeeded(SaveCheckpoint(_handle, path, notes, &failure), &failure, error);
}

- (NSDictionary<NSString*, NSString*>*)loadCheckpoint:(NSString*)path error:(NSError**)error {
  penlight_error* failure = NULL;
  return Object(penlight_trainer_load_checkpoint(_handle, [path UTF8String], &failure), &failure, error);
}

@end
