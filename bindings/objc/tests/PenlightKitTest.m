// The expected numbers are PyTorch's, from tests/fixtures/api/bindings.calls and noise.calls.
#import "Checks.h"

#include <math.h>

static const float kInput[] = {1, 2, 3, 4, 0, -4};
static const float kScores[] = {0.531209409F, 0.46879065F, 0.999447167F, 0.000552778598F};

static PLModule* Load(NSString* name, NSError** error) {
  return [[[PLModule alloc] initWithPath:[@"fixtures/" stringByAppendingString:name] error:error] autorelease];
}

static PLTensor* Floats(NSArray* shape, NSError** error) {
  return [[[PLTensor alloc] initWithData:[NSData dataWithBytes:kInput length:sizeof kInput]
                                   shape:shape
                                dataType:PLDataTypeFloat32
                                   error:error] autorelease];
}

static PLTensor* Input(void) { return Floats(@[ @2, @3 ], NULL); }

static BOOL Holds(PLTensor* tensor, const float* expected, size_t count) {
  if ([tensor dataType] != PLDataTypeFloat32 || [[tensor data] length] != count * sizeof(float)) return NO;
  for (size_t i = 0; i < count; ++i) {
    if (!(fabsf(((const float*)[tensor bytes])[i] - expected[i]) < 1e-6F)) return NO;
  }
  return YES;
}

static void GivesPyTorchsResults(PLModule* module) {
  PLTensor* scores = [module forwardTensor:Input() error:NULL];
  CHECK([[scores shape] isEqual:@[ @2, @2 ]] && Holds(scores, kScores, 4));
  NSArray* result = [module call:@"nested"
                       arguments:@[ @{@"x" : Input()}, @[ @7, @[ @1.5, @-2.0 ] ], @"caf\u00e9", [NSNull null] ]
                           error:NULL];
  const float logits[] = {0.875F, 0.75F, 2, -5.5F};
  CHECK(Holds([[[result objectAtIndex:0] objectForKey:@"logits"] lastObject], logits, 4));
  CHECK([[result subarrayWithRange:NSMakeRange(1, 4)]
      isEqual:@[ @[ @8, @[ @3.0, @-4.0 ] ], @"caf\u00e9!", [NSNumber numberWithBool:YES], [NSNull null] ]]);
  CHECK([module call:@"echo" arguments:@[ [NSNumber numberWithBool:NO] ] error:NULL] == [NSNumber numberWithBool:NO]);

  PLModule* noise = [[[PLModule alloc] initWithData:[NSData dataWithContentsOfFile:@"fixtures/api/noise.pt"]
                                            options:nil
                                              error:NULL] autorelease];
  const float drawn[] = {0.882269263F, 0.915003955F, 0.38286376F};
  CHECK([noise seed:42 error:NULL] && Holds([noise forward:@[ @3 ] error:NULL], drawn, 3));
}

static void TensorsShareAndConvert(PLModule* module) {
  float columns[] = {1, 4, 2, 0, 3, -4};
  PLTensor* borrowed = [[[PLTensor alloc] initWithBytesNoCopy:columns
                                                       length:sizeof columns
                                                        shape:@[ @2, @3 ]
                                                      strides:@[ @1, @2 ]
                                                     dataType:PLDataTypeFloat32
                                                        error:NULL] autorelease];
  CHECK(Holds([module forwardTensor:borrowed error:NULL], kScores, 4));
  CHECK([module call:@"double_in_place" arguments:@[ borrowed ] error:NULL] == [NSNull null] && columns[5] == -8);

  for (NSNumber* type in @[ @(PLDataTypeFloat16), @(PLDataTypeBFloat16), @(PLDataTypeInt8) ]) {
    PLTensor* echoed = [module call:@"echo"
                          arguments:@[ [Input() convertedTo:[type integerValue] error:NULL] ]
                              error:NULL];
    CHECK([echoed dataType] == [type integerValue] &&
          Holds([echoed convertedTo:PLDataTypeFloat32 error:NULL], kInput, 6));
  }
  PLTensor* quantized = [module call:@"quantize" arguments:@[ Input() ] error:NULL];
  CHECK([quantized isQuantized] && [quantized scale] == 0.5 && [quantized zeroPoint] == 10);
  PLTensor* integers = [[[PLTensor alloc] initWithData:[quantized data]
                                                 shape:[quantized shape]
                                              dataType:PLDataTypeUInt8
                                                 error:NULL] autorelease];
  CHECK(Holds([module call:@"dequantize"
                  arguments:@[ [integers quantizedWithScale:0.5 zeroPoint:10 error:NULL] ]
                      error:NULL],
              kInput, 6));
}

static void FailuresAreErrors(PLModule* module) {
  NSError* error = nil;
  CHECK(Load(@"absent.pt", &error) == nil && Says(error, PLErrorIO, @"absent.pt"));
  CHECK(Load(@"api/bindings.calls", &error) == nil && Says(error, PLErrorInvalidModel, @"no known format"));
  CHECK(Floats(@[ @7 ], &error) == nil && Says(error, PLErrorInvalidArgument, @"28 bytes"));
  CHECK([module forwardTensor:Floats(@[ @1, @4 ], NULL) error:&error] == nil &&
        Says(error, PLErrorInvalidArgument, @"[1,4]"));
  CHECK([module forward:@[ [NSDate date] ] error:&error] == nil && Says(error, PLErrorInvalidArgument, @"class"));
  CHECK([module call:@"complain" arguments:@[ @"not today" ] error:&error] == nil &&
        Says(error, PLErrorRaised, @"not today"));
  CHECK([Load(@"api/apps.pt", NULL) forwardTensor:Floats(@[ @1, @3, @1, @2 ], NULL) error:&error] == nil &&
        Says(error, PLErrorInvalidArgument, @"float32[1,2,1,2]"));
  PLCancellation* cancellation = [[PLCancellation new] autorelease];
  [cancellation cancel];
  CHECK([module call:@"spin" arguments:@[ @(INT64_MAX) ] cancellation:cancellation error:&error] == nil &&
        Says(error, PLErrorCancelled, @"cancelled"));
}

static void TellsWhatItHolds(PLModule* module) {
  CHECK([[[[module info] objectForKey:@"extra_files"] objectForKey:@"labels.txt"]
      isEqual:[NSData dataWithBytes:"cat\ndog\n" length:8]]);
  CHECK([[[[module info] objectForKey:@"methods"] valueForKey:@"name"] containsObject:@"nested"]);
  PLLoadOptions* options = [[PLLoadOptions new] autorelease];
  [options setThreads:1];
  [options setDataFiles:@[ @"fixtures/executorch/external.ptd" ]];
  CHECK([[[PLModule alloc] initWithPath:@"fixtures/executorch/external.pte" options:options
                                  error:NULL] autorelease] != nil);

  options = [[PLLoadOptions new] autorelease];
  [options setEval:YES];
  PLModule* switched = [[[PLModule alloc] initWithPath:@"fixtures/api/training_mode.pt" options:options
                                                 error:NULL] autorelease];
  const float* results = [[[switched forwardTensor:Input() error:NULL] data] bytes];
  CHECK(results != NULL && fabsf(results[0] + 0.572064281F) < 1e-6F);
}

// The numbers are PyTorch's, for SGD on the mean square of the scores.
static void Trains(PLModule* module) {
  NSDictionary* options =
      @{@"loss" : @"mean_squared_error",
        @"learning_rate" : @2,
        @"nesterov" : [NSNumber numberWithBool:NO]};
  PLTrainer* trainer = [[[PLTrainer alloc] initWithModule:module options:options error:NULL] autorelease];
  PLTensor* zeros = [[[PLTensor alloc] initWithData:[NSMutableData dataWithLength:16]
                                              shape:@[ @2, @2 ]
                                           dataType:PLDataTypeFloat32
                                              error:NULL] autorelease];
  NSArray* batch = @[ Input() ];
  NSString* path =
      [NSTemporaryDirectory() stringByAppendingPathComponent:[[NSProcessInfo processInfo] globallyUniqueString]];
  CHECK([trainer setLearningRate:0.5 error:NULL] && [trainer setTraining:YES layer:@"" error:NULL]);
  CHECK([trainer saveCheckpoint:path notes:@{@"epoch" : @"2"} error:NULL]);
  CHECK([[trainer inputGradients:batch target:zeros error:NULL] count] == 1);
  CHECK([trainer backward:batch target:zeros error:NULL] != nil && [trainer clearGradientsWithError:NULL]);
  CHECK(fabs([[trainer backward:batch target:zeros error:NULL] doubleValue] - 0.3752108) < 1e-6);
  CHECK(Holds([trainer gradient : @"layer.bias" error : NULL], (float[]) { 0.0080479F, -0.0080479F }, 2));
  CHECK([trainer updateWithError:NULL]);
  CHECK([[trainer evaluate:batch target:zeros error:NULL] isEqual:[trainer step:batch target:zeros error:NULL]]);
  PLTensor* bias = [trainer weight:@"layer.bias" error:NULL];
  CHECK(Holds(bias, (float[]){0.4955207F, -0.4955207F}, 2));
  CHECK([[[trainer statusWithError:NULL] objectForKey:@"updates"] isEqual:@2]);

  CHECK([[trainer loadCheckpoint:path error:NULL] isEqual:@{@"epoch" : @"2"}] && [trainer saveWeights:path error:NULL]);
  CHECK([trainer setWeight:@"layer.bias" to:bias error:NULL] &&
        !Holds([module forwardTensor:Input() error:NULL], kScores, 4));
  CHECK([trainer loadWeights:path error:NULL] && Holds([module forwardTensor:Input() error:NULL], kScores, 4));
  CHECK([trainer setTrainable:NO layer:@"" error:NULL] && [[trainer weightsWithError:NULL] count] == 2);
  NSError* error = nil;
  CHECK([trainer step:batch target:zeros error:&error] == nil && Says(error, PLErrorInvalidArgument, @"frozen"));
  CHECK([[PLTrainer alloc] initWithModule:module options:@{
          @"lr" : @1
        }
                                    error:&error] == nil &&
        Says(error, PLErrorInvalidArgument, @"option lr"));
  [[NSFileManager defaultManager] removeItemAtPath:path error:NULL];
}

static void HasLimits(PLModule* module) {
  [module releaseMemory];
  CHECK(Holds([module forwardTensor:Input() error:NULL], kScores, 4));
  PLLoadOptions* options = [[PLLoadOptions new] autorelease];
  [options setLimits:@{@"memory_bytes" : @100}];
  NSError* error = nil;
  CHECK([[PLModule alloc] initWithPath:@"fixtures/api/bindings.pt" options:options error:&error] == nil &&
        Says(error, PLErrorOutOfMemory, @"raise the limit memory_bytes"));
}

static int CountIn(PLModule* module) { return [[module call:@"count" arguments:@[] error:NULL] intValue]; }

static void SessionsHaveTheirOwnState(PLModule* module) {
  CHECK(CountIn(module) == 1);
  PLModule* fresh = [module sessionAndReturnError:NULL];
  PLModule* fork = [module forkAndReturnError:NULL];
  CHECK([module resetAndReturnError:NULL] && CountIn(module) == 1);
  [module close];
  CHECK(CountIn(fresh) == 1 && CountIn(fork) == 2);
  NSError* error = nil;
  CHECK([module forkAndReturnError:&error] == nil && Says(error, PLErrorClosed, @"closed"));
}

static void ClosingIsSafe(PLModule* module) {
  PLTensor* scores = [module forwardTensor:Input() error:NULL];
  [module close];
  [module close];
  NSError* error = nil;
  CHECK([module forwardTensor:Input() error:&error] == nil && Says(error, PLErrorClosed, @"closed"));
  CHECK(Holds(scores, kScores, 4));
}

int main(void) {
  void (*const tests[])(PLModule*) = {
      GivesPyTorchsResults,      TensorsShareAndConvert, FailuresAreErrors, TellsWhatItHolds, Trains, HasLimits,
      SessionsHaveTheirOwnState, ClosingIsSafe};
  for (size_t i = 0; i < sizeof tests / sizeof *tests; ++i) {
    @autoreleasepool {
      tests[i](Load(@"api/bindings.pt", NULL));
    }
  }
  return failures == 0 ? 0 : 1;
}
