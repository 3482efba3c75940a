#import "PLValues.h"

static NSData* IntegersOf(NSArray<NSNumber*>* numbers) {
  NSMutableData* integers = [NSMutableData data];
  for (NSNumber* number in numbers) {
    const int64_t integer = [number longLongValue];
    [integers appendBytes:&integer length:sizeof integer];
  }
  return integers;
}

@implementation PLTensor

- (instancetype)initWithHandle:(penlight_value*)handle owner:(NSData*)owner {
  self = [super init];
  if (self == nil || handle == NULL) {
    penlight_value_free(handle);
    [self release];
    return nil;
  }
  _handle = handle;
  _owner = [owner retain];
  return self;
}

- (instancetype)initWithData:(NSData*)data
                       shape:(NSArray<NSNumber*>*)shape
                    dataType:(PLDataType)dataType
                       error:(NSError**)error {
  // Swift keeps short data inside the object, at any address.
  const BOOL isAligned = (uintptr_t)[data bytes] % sizeof(double) == 0;
  NSData* owner = isAligned ? [[data copy] autorelease] : [NSMutableData dataWithData:data];
  penlight_error* failure = NULL;
  penlight_value* handle = penlight_tensor_borrow([owner bytes], [owner length], false, (penlight_dtype)dataType,
                                                  [IntegersOf(shape) bytes], NULL, [shape count], &failure);
  if (handle == NULL) PLFail(failure, error);
  return [self initWithHandle:handle owner:owner];
}

- (instancetype)initWithBytesNoCopy:(void*)bytes
                             length:(NSUInteger)length
                              shape:(NSArray<NSNumber*>*)shape
                            strides:(NSArray<NSNumber*>*)strides
                           dataType:(PLDataType)dataType
                              error:(NSError**)error {
  penlight_error* failure = NULL;
  penlight_value* handle = NULL;
  if (strides != nil && [strides count] != [shape count]) {
    failure = penlight_error_new(PENLIGHT_ERROR_INVALID_ARGUMENT, "there must be a stride for each dimension");
  } else {
    handle = penlight_tensor_borrow(bytes, length, true, (penlight_dtype)dataType, [IntegersOf(shape) bytes],
                                    strides == nil ? NULL : [IntegersOf(strides) bytes], [shape count], &failure);
  }
  if (handle == NULL) PLFail(failure, error);
  return [self initWithHandle:handle owner:nil];
}

- (void)dealloc {
  penlight_value_free(_handle);
  [_owner release];
  [super dealloc];
}

- (const penlight_value*)handle {
  return _handle;
}

- (PLDataType)dataType {
  return (PLDataType)penlight_tensor_dtype(_handle);
}

- (NSArray<NSNumber*>*)shape {
  NSMutableArray<NSNumber*>* shape = [NSMutableArray array];
  for (size_t i = 0; i < penlight_tensor_rank(_handle); ++i) [shape addObject:@(penlight_tensor_shape(_handle)[i])];
  return shape;
}

- (const void*)bytes {
  return penlight_tensor_data(_handle, NULL);
}

- (NSUInteger)length {
  size_t size = 0;
  penlight_tensor_data(_handle, &size);
  return size;
}

- (NSData*)data {
  return [NSData dataWithBytes:[self bytes] length:[self length]];
}

- (BOOL)isQuantized {
  return penlight_tensor_quantization(_handle, NULL, NULL);
}

- (double)scale {
  double scale = 0;
  return penlight_tensor_quantization(_handle, &scale, NULL) ? scale : 1;
}

- (NSInteger)zeroPoint {
  int64_t zeroPoint = 0;
  return penlight_tensor_quantization(_handle, NULL, &zeroPoint) ? (NSInteger)zeroPoint : 0;
}

- (PLTensor*)quantizedWithScale:(double)scale zeroPoint:(NSInteger)zeroPoint error:(NSError**)error {
  penlight_error* failure = NULL;
  penlight_value* handle = penlight_tensor_quantized(_handle, scale, zeroPoint, &failure);
  return handle == NULL ? PLFail(failure, error) : [[[PLTensor alloc] initWithHandle:handle owner:_owner] autorelease];
}

- (PLTensor*)convertedTo:(PLDataType)dataType error:(NSError**)error {
  penlight_error* failure = NULL;
  penlight_value* handle = penlight_tensor_convert(_handle, (penlight_dtype)dataType, &failure);
  return handle == NULL ? PLFail(failure, error) : [[[PLTensor alloc] initWithHandle:handle owner:nil] autorelease];
}

/// Such as "float32[1,1000]".
- (NSString*)description {
  penlight_value* words = penlight_value_describe(_handle, NULL);
  NSString* text = words == NULL ? [super description] : PLObjectOf(words);
  penlight_value_free(words);
  return text;
}

@end
