#import <ExecuTorchLLM/ExecuTorchLLM.h>

#import "PLValues.h"

@implementation ExecuTorchLLMConfig

@synthesize echoEnabled = _echoEnabled;
@synthesize warming = _warming;
@synthesize maximumNewTokens = _maximumNewTokens;
@synthesize sequenceLength = _sequenceLength;
@synthesize temperature = _temperature;
@synthesize bosCount = _bosCount;
@synthesize eosCount = _eosCount;

- (instancetype)init {
  self = [super init];
  if (self == nil) return nil;
  _echoEnabled = YES;
  _maximumNewTokens = -1;
  _sequenceLength = -1;
  _temperature = 0.8;
  return self;
}

- (instancetype)initWithBlock:(__attribute__((noescape))void (^)(ExecuTorchLLMConfig*))block {
  self = [self init];
  if (self != nil) block(self);
  return self;
}

- (id)copyWithZone:(NSZone*)zone {
  ExecuTorchLLMConfig* copy = [[ExecuTorchLLMConfig allocWithZone:zone] init];
  copy->_echoEnabled = _echoEnabled;
  copy->_warming = _warming;
  copy->_maximumNewTokens = _maximumNewTokens;
  copy->_sequenceLength = _sequenceLength;
  copy->_temperature = _temperature;
  copy->_bosCount = _bosCount;
  copy->_eosCount = _eosCount;
  return copy;
}

@end

// `_turn` is held through a call. `_guard` is held only to change or read what other threads ask for meanwhile.
@implementation ExecuTorchLLMTextRunner

- (instancetype)initWithModelPath:(NSString*)modelPath tokenizerPath:(NSString*)tokenizerPath {
  self = [super init];
  if (self == nil) return nil;
  _modelPath = [modelPath copy];
  _tokenizerPath = [tokenizerPath copy];
  _guard = [NSLock new];
  _turn = [NSRecursiveLock new];
  return self;
}

- (instancetype)initWithModelPath:(NSString*)modelPath
                    tokenizerPath:(NSString*)tokenizerPath
                    specialTokens:(NSArray<NSString*>*)__attribute__((unused))specialTokens {
  return [self initWithModelPath:modelPath tokenizerPath:tokenizerPath];
}

- (void)dealloc {
  [_modelPath release];
  [_tokenizerPath release];
  [_model release];
  [_running release];
  [_history release];
  [_guard release];
  [_turn release];
  [super dealloc];
}

- (BOOL)isLoaded {
  [_guard lock];
  const BOOL isLoaded = _model != nil;
  [_guard unlock];
  return isLoaded;
}

- (BOOL)loadWithError:(NSError**)error {
  [_turn lock];
  if (_model == nil) {
    id model = [[PLLanguageModel alloc] initWithPath:_modelPath tokenizer:_tokenizerPath options:nil error:error];
    [_guard lock];
    _model = model;
    [_guard unlock];
  }
  [_turn unlock];
  return [self isLoaded];
}

- (BOOL)generateWithPrompt:(NSString*)prompt
                    config:(ExecuTorchLLMConfig*)config
             tokenCallback:(void (^)(NSString*))callback
                     error:(NSError**)error {
  [_turn lock];
  [_guard lock];
  [_running release];
  _running = [PLCancellation new];
  [_guard unlock];
  NSDictionary* result = nil;
  if ([self loadWithError:error]) {
    if ([config isWarming]) callback = nil;
    if (callback != nil && [config isEchoEnabled]) callback(prompt);
    NSDictionary* settings = @{
      @"history" : _history != nil ? _history : @[],
      @"max_tokens" : [config maximumNewTokens] < 0 ? (id)[NSNull null] : @([config maximumNewTokens]),
      @"total_tokens" : @([config sequenceLength]),
      @"temperature" : @([config temperature]),
      @"start_tokens" : @([config bosCount]),
      @"end_tokens" : @([config eosCount]),
    };
    result = [_model run:@"continue" input:prompt settings:settings cancellation:_running error:error onPart:callback];
  }
  if (result != nil && ![config isWarming]) {
    [_history release];
    _history = [[result objectForKey:@"history"] retain];
  }
  [_turn unlock];
  return result != nil;
}

- (void)stop {
  [_guard lock];
  [(PLCancellation*)_running cancel];
  [_guard unlock];
}

- (void)reset {
  [_turn lock];
  [_history release];
  _history = nil;
  [_turn unlock];
}

@end
