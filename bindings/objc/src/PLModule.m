#import "PLValues.h"

@implementation PLCancellation

- (instancetype)init {
  self = [super init];
  if (self != nil) _handle = penlight_cancellation_new(NULL);
  return self;
}

- (void)dealloc {
  penlight_cancellation_free(_handle);
  [super dealloc];
}

- (const penlight_cancellation*)handle {
  return _handle;
}

- (void)cancel {
  penlight_cancel(_handle);
}

@end

@implementation PLLoadOptions

@synthesize threads = _threads;
@synthesize dataFiles = _dataFiles;
@synthesize limits = _limits;
@synthesize ignoresChecksums = _ignoresChecksums;
@synthesize eval = _eval;
@synthesize mapsFiles = _mapsFiles;
@synthesize quantize = _quantize;
@synthesize float16Arithmetic = _float16Arithmetic;

- (void)dealloc {
  [_dataFiles release];
  [_limits release];
  [super dealloc];
}

@end

penlight_options* PLNewOptions(PLLoadOptions* given, penlight_error** failure) {
  penlight_options* options = penlight_options_new(failure);
  penlight_options_set_threads(options, [given threads] == (int32_t)[given threads] ? (int32_t)[given threads] : -1);
  for (NSString* path in [given dataFiles]) {
    if (options != NULL && !penlight_options_add_data_file(options, [path UTF8String], failure)) {
      penlight_options_free(options);
      return NULL;
    }
  }
  for (NSString* name in [given limits]) {
    const int64_t value = [[[given limits] objectForKey:name] longLongValue];
    if (options != NULL && !penlight_options_set_limit(options, [name UTF8String], value, failure)) {
      penlight_options_free(options);
      return NULL;
    }
  }
  penlight_options_set_verify_checksums(options, ![given ignoresChecksums]);
  penlight_options_set_eval(options, [given eval]);
  penlight_options_set_map_files(options, [given mapsFiles]);
  penlight_options_set_quantize(options, (penlight_quantize)[given quantize]);
  penlight_options_set_float16_arithmetic(options, [given float16Arithmetic]);
  return options;
}

@implementation PLModule

@synthesize info = _info;

/// From `data`, unless that is nil.
- (instancetype)initWithPath:(NSString*)path data:(NSData*)data options:(PLLoadOptions*)given error:(NSError**)error {
  self = [super init];
  if (self == nil) return nil;
  penlight_error* failure = NULL;
  penlight_options* options = PLNewOptions(given, &failure);
  if (options != NULL)
    _handle = data != nil ? penlight_load_bytes([data bytes], [data length], options, &failure)
                          : penlight_load([path UTF8String], options, &failure);
  penlight_options_free(options);
  penlight_value* info = _handle == NULL ? NULL : penlight_module_info(_handle, &failure);
  if (info == NULL) {
    [self release];
    return PLFail(failure, error);
  }
  _info = [PLInfoOf(info) copy];
  penlight_value_free(info);
  return self;
}

- (instancetype)initWithPath:(NSString*)path error:(NSError**)error {
  return [self initWithPath:path data:nil options:nil error:error];
}

- (instancetype)initWithPath:(NSString*)path options:(PLLoadOptions*)options error:(NSError**)error {
  return [self initWithPath:path data:nil options:options error:error];
}

- (instancetype)initWithData:(NSData*)data options:(PLLoadOptions*)options error:(NSError**)error {
  return [self initWithPath:nil data:data options:options error:error];
}

/// It takes `handle` over.
- (instancetype)initWithHandle:(penlight_module*)handle info:(NSDictionary*)info {
  self = [super init];
  if (self == nil) {
    penlight_module_free(handle);
    return nil;
  }
  _handle = handle;
  _info = [info copy];
  return self;
}

- (void)dealloc {
  penlight_module_free(_handle);
  [_info release];
  [super dealloc];
}

- (penlight_module*)handle {
  return _handle;
}

- (penlight_value*)newResultOf:(NSString*)method
                     arguments:(NSArray*)arguments
                  cancellation:(PLCancellation*)cancellation
                       failure:(penlight_error**)failure {
  penlight_value* list = PLNewValue(arguments, failure);
  if (list == NULL) return NULL;
  penlight_value* result = penlight_call(_handle, [method UTF8String], PLItemsOf(list), penlight_value_count(list),
                                         [cancellation handle], failure);
  penlight_value_free(list);
  return result;
}

/// The result must be of the class `wanted`.
- (id)call:(NSString*)method
       arguments:(NSArray*)arguments
    cancellation:(PLCancellation*)cancellation
       expecting:(Class)wanted
           error:(NSError**)error {
  penlight_error* failure = NULL;
  penlight_value* result = [self newResultOf:method arguments:arguments cancellation:cancellation failure:&failure];
  if (result == NULL) return PLFail(failure, error);
  id object = PLObjectOf(result);
  if (![object isKindOfClass:wanted]) {
    penlight_value* words = penlight_value_describe(result, NULL);
    NSString* reason = [NSString stringWithFormat:@"the result is %@, which is no %@", PLObjectOf(words), wanted];
    penlight_value_free(words);
    object = PLFail(penlight_error_new(PENLIGHT_ERROR_INVALID_ARGUMENT, [reason UTF8String]), error);
  }
  penlight_value_free(result);
  return object;
}

- (PLTensor*)forwardTensor:(PLTensor*)input error:(NSError**)error {
  return [self call:@"forward"
          arguments:[NSArray arrayWithObjects:input, nil]
       cancellation:nil
          expecting:[PLTensor class]
              error:error];
}

- (id)forward:(NSArray*)arguments error:(NSError**)error {
  return [self call:@"forward" arguments:arguments error:error];
}

- (id)call:(NSString*)method arguments:(NSArray*)arguments error:(NSError**)error {
  return [self call:method arguments:arguments cancellation:nil error:error];
}

- (id)call:(NSString*)method
       arguments:(NSArray*)arguments
    cancellation:(PLCancellation*)cancellation
           error:(NSError**)error {
  return [self call:method arguments:arguments cancellation:cancellation expecting:[NSObject class] error:error];
}

- (PLModule*)sessionFrom:(penlight_module* (*)(penlight_module*, penlight_error**))make error:(NSError**)error {
  penlight_error* failure = NULL;
  penlight_module* handle = make(_handle, &failure);
  return handle == NULL ? PLFail(failure, error) : [[[PLModule alloc] initWithHandle:handle info:_info] autorelease];
}

- (PLModule*)sessionAndReturnError:(NSError**)error {
  return [self sessionFrom:penlight_module_new_session error:error];
}

- (PLModule*)forkAndReturnError:(NSError**)error {
  return [self sessionFrom:penlight_module_fork error:error];
}

- (BOOL)resetAndReturnError:(NSError**)error {
  penlight_error* failure = NULL;
  if (penlight_module_reset(_handle, &failure)) return YES;
  PLFail(failure, error);
  return NO;
}

- (BOOL)seed:(uint64_t)seed error:(NSError**)error {
  penlight_error* failure = NULL;
  if (penlight_module_seed(_handle, seed, &failure)) return YES;
  PLFail(failure, error);
  return NO;
}

- (void)releaseMemory {
  penlight_module_release_memory(_handle, NULL);
}

- (void)close {
  penlight_module_close(_handle);
}

@end
