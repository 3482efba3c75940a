// ExecuTorch's text runner, on Penlight. Its errors are PenlightKit's.
#import <Foundation/Foundation.h>

NS_ASSUME_NONNULL_BEGIN

NS_SWIFT_NAME(Config)
@interface ExecuTorchLLMConfig : NSObject <NSCopying> {
 @private
  BOOL _echoEnabled;
  BOOL _warming;
  NSInteger _maximumNewTokens;
  NSInteger _sequenceLength;
  double _temperature;
  NSInteger _bosCount;
  NSInteger _eosCount;
}

/// The callback gets the prompt first. It is on by default.
@property(nonatomic, getter=isEchoEnabled) BOOL echoEnabled;
/// Runs the model, but says nothing and keeps nothing.
@property(nonatomic, getter=isWarming) BOOL warming;
/// -1, the default, means no limit, here and below.
@property(nonatomic) NSInteger maximumNewTokens;
/// It counts the whole context.
@property(nonatomic) NSInteger sequenceLength;
/// 0.8 by default.
@property(nonatomic) double temperature;
@property(nonatomic) NSInteger bosCount;
@property(nonatomic) NSInteger eosCount;

- (instancetype)initWithBlock:(__attribute__((noescape))void (^)(ExecuTorchLLMConfig* config))block
    NS_SWIFT_NAME(init(_:));

@end

/// A language model whose context lasts from call to call. A prompt is used as it is, so it may spell special tokens.
NS_SWIFT_NAME(TextRunner)
@interface ExecuTorchLLMTextRunner : NSObject {
 @private
  NSString* _modelPath;
  NSString* _tokenizerPath;
  id _model;
  id _running;
  NSArray* _history;
  NSLock* _guard;
  NSRecursiveLock* _turn;
}

+ (instancetype)new NS_UNAVAILABLE;
- (instancetype)init NS_UNAVAILABLE;

- (instancetype)initWithModelPath:(NSString*)modelPath tokenizerPath:(NSString*)tokenizerPath;
/// The special tokens come from the tokenizer's own files, so the list is not read.
- (instancetype)initWithModelPath:(NSString*)modelPath
                    tokenizerPath:(NSString*)tokenizerPath
                    specialTokens:(NSArray<NSString*>*)specialTokens;

- (BOOL)isLoaded;
/// Otherwise the first call loads.
- (BOOL)loadWithError:(NSError**)error NS_SWIFT_NAME(load());
- (BOOL)generateWithPrompt:(NSString*)prompt
                    config:(ExecuTorchLLMConfig*)config
             tokenCallback:(nullable void (^)(NSString* text))callback
                     error:(NSError**)error NS_SWIFT_NAME(generate(_:_:tokenCallback:));
/// Ends the answer in progress. Any thread may call it.
- (void)stop;
/// Forgets the context.
- (void)reset;

@end

NS_ASSUME_NONNULL_END
