// The small models were trained on these answers. See tests/fixtures/tasks/trained_models.py.
#import <ExecuTorchLLM/ExecuTorchLLM.h>

#import "Checks.h"

#include <math.h>
#include <pthread.h>

static NSString* Text(const char* utf8) { return [NSString stringWithUTF8String:utf8]; }

static void* RunBlock(void* block) {
  @autoreleasepool {
    ((void (^)(void))block)();
  }
  return NULL;
}

static void OnAnotherThread(void (^block)(void)) {
  pthread_t thread;
  pthread_create(&thread, NULL, RunBlock, (void*)block);
  pthread_join(thread, NULL);
}

static void Chats(void) {
  PLLanguageModel* model = [[[PLLanguageModel alloc] initWithPath:@"fixtures/tasks/chat" error:NULL] autorelease];
  NSMutableArray* parts = [NSMutableArray array];
  NSString* answer = [[model sessionAndReturnError:NULL] chat:Text("Привет 👋")
                                                        error:NULL
                                                       onText:^(NSString* text) {
                                                         [parts addObject:text];
                                                       }];
  CHECK([answer isEqual:Text("你好 🌍, Ελένη!")] && [parts count] > 3);
  CHECK([[parts componentsJoinedByString:@""] isEqual:answer]);

  PLCancellation* cancellation = [[PLCancellation new] autorelease];
  NSArray* messages = @[ @{@"role" : @"user", @"content" : @"Count"} ];
  void (^cancel)(void) = ^{
    [cancellation cancel];
  };
  NSDictionary* result = [model chat:messages
      settings:@{
        @"temperature" : @0
      }
      cancellation:cancellation
      error:NULL
      onText:^(NSString* text) {
        if ([text length] > 0) OnAnotherThread(cancel);
      }];
  CHECK([[result objectForKey:@"stop"] isEqual:@"cancelled"] && [@"one two" hasPrefix:[result objectForKey:@"text"]]);

  NSError* error = nil;
  CHECK([model generate:@"a" settings:@{@"heat" : @1} cancellation:nil error:&error onText:nil] == nil);
  CHECK(Says(error, PLErrorInvalidArgument, @"heat"));
  void (^closeModel)(void) = ^{
    [model close];
  };
  answer = [model chat:@"Count"
                 error:&error
                onText:^(NSString* text) {
                  if ([text length] > 0) OnAnotherThread(closeModel);
                }];
  CHECK(answer == nil && Says(error, PLErrorClosed, @"closed"));
}

static void TranscribesAndEmbeds(void) {
  float samples[8000];
  for (int i = 0; i < 8000; ++i) samples[i] = 0.3F * (float)sin(2 * M_PI * 2000 * i / 8000);
  PLTensor* sound = [[[PLTensor alloc] initWithData:[NSData dataWithBytes:samples length:sizeof samples]
                                              shape:@[ @8000 ]
                                           dataType:PLDataTypeFloat32
                                              error:NULL] autorelease];
  PLSpeechRecognizer* whisper = [[[PLSpeechRecognizer alloc] initWithPath:@"fixtures/tasks/speech"
                                                                    error:NULL] autorelease];
  NSMutableArray* segments = [NSMutableArray array];
  NSDictionary* result = [whisper transcribe:sound
      settings:@{
        @"sample_rate" : @8000
      }
      cancellation:nil
      error:NULL
      onSegment:^(NSDictionary* segment) {
        [segments addObject:segment];
      }];
  CHECK([[result objectForKey:@"text"] isEqual:Text("höher 🎵")] &&
        [[result objectForKey:@"segments"] isEqual:segments]);
  NSError* error = nil;
  CHECK([whisper transcribe:@"../README.md" error:&error] == nil && Says(error, PLErrorInvalidArgument, @"not a WAV"));

  PLTextEmbedder* embedder = [[[PLTextEmbedder alloc] initWithPath:@"fixtures/tasks/embedding" error:NULL] autorelease];
  NSArray* shape = [[embedder embed:@[ @"a cat", Text("猫 🐈") ] error:NULL] shape];
  CHECK([shape isEqual:@[ @2, @8 ]]);
  CHECK([[PLTextEmbedder alloc] initWithPath:@"fixtures/tasks/embedding"
                                   tokenizer:@"absent"
                                     options:nil
                                       error:&error] == nil);
  CHECK(Says(error, PLErrorIO, @"absent"));
}

static NSString* Turn(NSString* question) {
  return [NSString stringWithFormat:@"<|im_start|>user\n%@<|im_end|>\n<|im_start|>assistant\n", question];
}

static void StandsInForExecuTorch(void) {
  ExecuTorchLLMTextRunner* runner =
      [[[ExecuTorchLLMTextRunner alloc] initWithModelPath:@"fixtures/tasks/chat/model.pt2"
                                            tokenizerPath:@"fixtures/tasks/chat/tokenizer.json"
                                            specialTokens:@[]] autorelease];
  ExecuTorchLLMConfig* config = [[[ExecuTorchLLMConfig alloc] initWithBlock:^(ExecuTorchLLMConfig* each) {
    [each setTemperature:0];
  }] autorelease];
  NSMutableString* text = [NSMutableString string];
  void (^append)(NSString*) = ^(NSString* piece) {
    [text appendString:piece];
  };
  CHECK(![runner isLoaded] && [runner generateWithPrompt:Turn(@"Hi") config:config tokenCallback:append error:NULL]);
  CHECK([runner isLoaded] && [text isEqual:[Turn(@"Hi") stringByAppendingString:@"Hello! How are you?<|im_end|>"]]);
  [config setEchoEnabled:NO];
  [text setString:@""];
  [runner generateWithPrompt:[@"\n" stringByAppendingString:Turn(@"Fine")]
                      config:[[config copy] autorelease]
               tokenCallback:append
                       error:NULL];
  CHECK([text isEqual:@"Good to hear.<|im_end|>"]);

  [runner reset];
  [text setString:@""];
  void (^stop)(void) = ^{
    [runner stop];
  };
  [runner generateWithPrompt:Turn(@"Count")
                      config:config
               tokenCallback:^(NSString* piece) {
                 append(piece);
                 OnAnotherThread(stop);
               }
                       error:NULL];
  CHECK([text length] > 0 && [@"one two" hasPrefix:text]);
  NSError* error = nil;
  [config setSequenceLength:8];
  CHECK(![runner generateWithPrompt:Turn(@"Hi") config:config tokenCallback:nil error:&error]);
  CHECK(Says(error, PLErrorInvalidArgument, @"context is full"));
}

int main(void) {
  @autoreleasepool {
    Chats();
    TranscribesAndEmbeds();
    StandsInForExecuTorch();
  }
  return failures == 0 ? 0 : 1;
}
