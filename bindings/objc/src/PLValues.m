#import "PLValues.h"

#include <stdlib.h>
#include <string.h>

NSString* const PLErrorDomain = @"org.penlight";

enum { kMaxDepth = 100 };

/// A model's strings are bytes. What is not UTF-8 is read as Latin-1, so that nothing is lost.
static NSString* TextOf(const char* bytes, size_t size) {
  NSString* text = [[NSString alloc] initWithBytes:bytes length:size encoding:NSUTF8StringEncoding];
  if (text == nil) text = [[NSString alloc] initWithBytes:bytes length:size encoding:NSISOLatin1StringEncoding];
  return [text autorelease];
}

id PLFail(penlight_error* failure, NSError** error) {
  if (error != NULL) {
    const char* message = penlight_error_message(failure);
    *error = [NSError errorWithDomain:PLErrorDomain
                                 code:penlight_error_code(failure)
                             userInfo:@{NSLocalizedDescriptionKey : TextOf(message, strlen(message))}];
  }
  penlight_error_free(failure);
  return nil;
}

static penlight_value* Refuse(NSString* reason, penlight_error** failure) {
  *failure = penlight_error_new(PENLIGHT_ERROR_INVALID_ARGUMENT, [reason UTF8String]);
  return NULL;
}

static penlight_value* NewNumber(NSNumber* number, penlight_error** failure) {
  // The two booleans are shared objects. Their `objCType` is that of a char.
  if (number == [NSNumber numberWithBool:YES] || number == [NSNumber numberWithBool:NO])
    return penlight_bool([number boolValue], failure);
  if (strchr("fd", [number objCType][0]) != NULL) return penlight_float([number doubleValue], failure);
  return penlight_int([number longLongValue], failure);
}

static penlight_value* NewValue(id object, int depth, penlight_error** failure);

/// A list of `objects`, or a dict whose keys are their first half.
static penlight_value* NewContainer(NSArray* objects, BOOL isDict, int depth, penlight_error** failure) {
  const size_t count = [objects count];
  penlight_value** handles = calloc(count + 1, sizeof(penlight_value*));
  if (handles == NULL) {
    *failure = penlight_error_new(PENLIGHT_ERROR_OUT_OF_MEMORY, "out of memory");
    return NULL;
  }
  size_t made = 0;
  while (made < count && (handles[made] = NewValue([objects objectAtIndex:made], depth + 1, failure)) != NULL) ++made;
  const penlight_value* const* items = (const penlight_value* const*)handles;
  penlight_value* container = NULL;
  if (made == count)
    container =
        isDict ? penlight_dict(items, items + count / 2, count / 2, failure) : penlight_list(items, count, failure);
  while (made > 0) penlight_value_free(handles[--made]);
  free(handles);
  return container;
}

static penlight_value* NewValue(id object, int depth, penlight_error** failure) {
  if (depth > kMaxDepth) return Refuse(@"an argument holds itself, or nests too deep", failure);
  if ([object isKindOfClass:[PLTensor class]]) return penlight_value_share([(PLTensor*)object handle], failure);
  if ([object isKindOfClass:[NSNull class]]) return penlight_none(failure);
  if ([object isKindOfClass:[NSNumber class]]) return NewNumber(object, failure);
  if ([object isKindOfClass:[NSString class]]) {
    NSData* text = [object dataUsingEncoding:NSUTF8StringEncoding allowLossyConversion:YES];
    return penlight_string([text bytes], [text length], failure);
  }
  if ([object isKindOfClass:[NSArray class]]) return NewContainer(object, NO, depth, failure);
  if ([object isKindOfClass:[NSDictionary class]]) {
    NSArray* keys = [object allKeys];
    return NewContainer([keys arrayByAddingObjectsFromArray:[object objectsForKeys:keys notFoundMarker:[NSNull null]]],
                        YES, depth, failure);
  }
  return Refuse([NSString stringWithFormat:@"a model can't take an argument of the class %@", [object class]], failure);
}

penlight_value* PLNewValue(id object, penlight_error** failure) { return NewValue(object, 0, failure); }

/// Or the keys of a dict.
static NSArray* ItemsOf(const penlight_value* value, BOOL isKey) {
  NSMutableArray* items = [NSMutableArray array];
  for (size_t i = 0; i < penlight_value_count(value); ++i) {
    id item = PLObjectOf(isKey ? penlight_value_key(value, i, NULL) : penlight_value_item(value, i, NULL));
    if (item == nil || (isKey && [item isKindOfClass:[PLTensor class]])) return nil;
    [items addObject:item];
  }
  return items;
}

id PLObjectOf(const penlight_value* value) {
  bool flag = false;
  int64_t whole = 0;
  double real = 0;
  size_t size = 0;
  switch (penlight_value_kind(value)) {
    case PENLIGHT_KIND_NONE: return [NSNull null];
    case PENLIGHT_KIND_BOOL: return penlight_to_bool(value, &flag, NULL) ? [NSNumber numberWithBool:flag] : nil;
    case PENLIGHT_KIND_INT: return penlight_to_int(value, &whole, NULL) ? [NSNumber numberWithLongLong:whole] : nil;
    case PENLIGHT_KIND_FLOAT: return penlight_to_float(value, &real, NULL) ? [NSNumber numberWithDouble:real] : nil;
    case PENLIGHT_KIND_STRING: {
      const char* text = penlight_to_string(value, &size, NULL);
      return TextOf(text, size);
    }
    case PENLIGHT_KIND_TENSOR:
      return [[[PLTensor alloc] initWithHandle:penlight_value_share(value, NULL) owner:nil] autorelease];
    case PENLIGHT_KIND_LIST:
    case PENLIGHT_KIND_TUPLE: return ItemsOf(value, NO);
    case PENLIGHT_KIND_DICT: {
      NSArray* keys = ItemsOf(value, YES);
      NSArray* items = ItemsOf(value, NO);
      return keys == nil || items == nil ? nil : [NSDictionary dictionaryWithObjects:items forKeys:keys];
    }
    default: return nil;
  }
}

NSDictionary* PLInfoOf(const penlight_value* info) {
  const penlight_value* files = penlight_value_find(info, "extra_files", NULL);
  NSMutableDictionary* contents = [NSMutableDictionary dictionary];
  for (size_t i = 0; i < penlight_value_count(files); ++i) {
    size_t size = 0;
    const char* bytes = penlight_to_string(penlight_value_item(files, i, NULL), &size, NULL);
    [contents setObject:[NSData dataWithBytes:bytes length:size] forKey:PLObjectOf(penlight_value_key(files, i, NULL))];
  }
  NSMutableDictionary* fields = [NSMutableDictionary dictionaryWithDictionary:PLObjectOf(info)];
  [fields setObject:contents forKey:@"extra_files"];
  return fields;
}

const penlight_value* const* PLItemsOf(const penlight_value* list) {
  const size_t count = penlight_value_count(list);
  const penlight_value** items = [[NSMutableData dataWithLength:count * sizeof(penlight_value*)] mutableBytes];
  for (size_t i = 0; i < count; ++i) items[i] = penlight_value_item(list, i, NULL);
  return items;
}
