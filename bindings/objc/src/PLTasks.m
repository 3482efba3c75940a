#import "PLValues.h"

#include "penlight/tasks/c_api.h"

static void Deliver(void* block, const penlight_value* part) {
  @autoreleasepool {
    ((void (^)(id))block)(PLObjectOf(part));
  }
}

@implementation PLTask

+ (penlight_task_kind)kind {
  return -1;
}

/// It takes `handle` over.
- (instancetype)initWithHandle:(penlight_task*)handle {
  self = [super init];
  if (self == nil) {
    penlight_task_free(handle);
    return nil;
  }
  _handle = handle;
  return self;
}

- (instancetype)initWithPath:(NSString*)path error:(NSError**)error {
  return [self initWithPath:path tokenizer:nil options:nil error:error];
}

- (instancetype)initWithPath:(NSString*)path
                   tokenizer:(NSString*)tokenizer
                     options:(PLLoadOptions*)given
                       error:(NSError**)error {
  penlight_error* failure = NULL;
  penlight_options* options = PLNewOptions(given, &failure);
  penlight_value* settings =
      options == NULL ? NULL : PLNewValue(@{@"tokenizer" : tokenizer != nil ? tokenizer : @""}, &failure);
  penlight_task* task =
      settings == NULL ? NULL : penlight_task_load([[self class] kind], [path UTF8String], options, settings, &failure);
  penlight_value_free(settings);
  penlight_options_free(options);
  if (task != NULL) return [self initWithHandle:task];
  [self release];
  return PLFail(failure, error);
}

- (void)dealloc {
  penlight_task_free(_handle);
  [super dealloc];
}

- (penlight_task*)task {
  return _handle;
}

- (id)run:(NSString*)method
           input:(id)input
        settings:(NSDictionary*)settings
    cancellation:(PLCancellation*)cancellation
           error:(NSError**)error
          onPart:(void (^)(id part))onPart {
  penlight_error* failure = NULL;
  penlight_value* request =
      PLNewValue(@[ input != nil ? input : [NSNull null], settings != nil ? settings : @{} ], &failure);
  if (request == NULL) return PLFail(failure, error);
  penlight_value* result = penlight_task_run(_handle, [method UTF8String], penlight_value_item(request, 0, NULL),
                                             penlight_value_item(request, 1, NULL), onPart != nil ? Deliver : NULL,
                                             (void*)onPart, [cancellation handle], &failure);
  penlight_value_free(request);
  if (result == NULL) return PLFail(failure, error);
  id object = PLObjectOf(result);
  penlight_value_free(result);
  return object;
}

- (void)close {
  penlight_task_close(_handle);
}

@end

@implementation PLLanguageModel

+ (penlight_task_kind)kind {
  return PENLIGHT_LANGUAGE_MODEL;
}

- (NSString*)chat:(NSString*)question error:(NSError**)error onText:(void (^)(NSString*))onText {
  NSArray* messages = @[ @{@"role" : @"user", @"content" : question} ];
  return [[self chat:messages settings:nil cancellation:nil error:error onText:onText] objectForKey:@"text"];
}

- (NSDictionary*)chat:(NSArray*)messages
             settings:(NSDictionary*)settings
         cancellation:(PLCancellation*)cancellation
                error:(NSError**)error
               onText:(void (^)(NSString*))onText {
  return [self run:@"chat" input:messages settings:settings cancellation:cancellation error:error onPart:onText];
}

- (NSDictionary*)generate:(NSString*)prompt
                 settings:(NSDictionary*)settings
             cancellation:(PLCancellation*)cancellation
                    error:(NSError**)error
                   onText:(void (^)(NSString*))onText {
  return [self run:@"generate" input:prompt settings:settings cancellation:cancellation error:error onPart:onText];
}

- (PLLanguageModel*)sessionAndReturnError:(NSError**)error {
  penlight_error* failure = NULL;
  penlight_task* session = penlight_task_new_session([self task], &failure);
  return session == NULL ? PLFail(failure, error) : [[[PLLanguageModel alloc] initWithHandle:session] autorelease];
}

@end

@implementation PLSpeechRecognizer

+ (penlight_task_kind)kind {
  return PENLIGHT_SPEECH_RECOGNIZER;
}

- (NSString*)transcribe:(NSString*)path error:(NSError**)error {
  return [[self transcribe:path settings:nil cancellation:nil error:error onSegment:nil] objectForKey:@"text"];
}

- (NSDictionary*)transcribe:(id)sound
                   settings:(NSDictionary*)settings
               cancellation:(PLCancellation*)cancellation
                      error:(NSError**)error
                  onSegment:(void (^)(NSDictionary<NSString*, id>*))onSegment {
  return [self run:@"transcribe" input:sound settings:settings cancellation:cancellation error:error onPart:onSegment];
}

@end

@implementation PLTextEmbedder

+ (penlight_task_kind)kind {
  return PENLIGHT_TEXT_EMBEDDER;
}

- (PLTensor*)embed:(NSArray*)texts error:(NSError**)error {
  return [self embed:texts settings:nil cancellation:nil error:error];
}

- (PLTensor*)embed:(NSArray*)texts
          settings:(NSDictionary*)settings
      cancellation:(PLCancellation*)cancellation
             error:(NSError**)error {
  return [self run:@"embed" input:texts settings:settings cancellation:cancellation error:error onPart:nil];
}

@end
