// Text generation, speech recognition and embeddings. Import PenlightKit.h, which includes this.
//
// Settings and results are dictionaries, with the keys that `penlight_task_run` in penlight/tasks/c_api.h lists. Calls
// block, and run their blocks on the calling thread.

NS_ASSUME_NONNULL_BEGIN

/// A model with all that goes before and after it. Use one of the subclasses.
NS_SWIFT_NAME(ModelTask)
@interface PLTask : NSObject {
 @private
  struct penlight_task* _handle;
}

+ (instancetype)new NS_UNAVAILABLE;
- (instancetype)init NS_UNAVAILABLE;

/// From a model's folder, or its file. The tokenizer is looked for beside it, unless its path is given.
- (nullable instancetype)initWithPath:(NSString*)path error:(NSError**)error;
- (nullable instancetype)initWithPath:(NSString*)path
                            tokenizer:(nullable NSString*)tokenizer
                              options:(nullable PLLoadOptions*)options
                                error:(NSError**)error;

/// Any thread may call it. An answer or a transcription in progress, and later calls, fail with PLErrorClosed.
- (void)close;

@end

/// A decoder with its tokenizer, its chat template and one cache. The calls of several threads take turns.
NS_SWIFT_NAME(LanguageModel)
@interface PLLanguageModel : PLTask

/// Answers one message. `onText` gets the answer piece by piece, in whole characters.
- (nullable NSString*)chat:(NSString*)question
                     error:(NSError**)error
                    onText:(nullable void (^)(NSString* text))onText NS_SWIFT_NAME(chat(_:onText:));
/// Answers messages that each have a "role" and a "content". The result has the "text", and why it came to a "stop". A
/// cancelled call gives what has been written so far.
- (nullable NSDictionary<NSString*, id>*)chat:(NSArray<NSDictionary<NSString*, NSString*>*>*)messages
                                     settings:(nullable NSDictionary<NSString*, id>*)settings
                                 cancellation:(nullable PLCancellation*)cancellation
                                        error:(NSError**)error
                                       onText:(nullable void (^)(NSString* text))onText
    NS_SWIFT_NAME(chat(_:settings:cancellation:onText:));
/// Continues a text, in which special tokens may be spelled.
- (nullable NSDictionary<NSString*, id>*)generate:(NSString*)prompt
                                         settings:(nullable NSDictionary<NSString*, id>*)settings
                                     cancellation:(nullable PLCancellation*)cancellation
                                            error:(NSError**)error
                                           onText:(nullable void (^)(NSString* text))onText
    NS_SWIFT_NAME(generate(_:settings:cancellation:onText:));
/// The same model with an empty cache of its own, for another conversation at the same time.
- (nullable PLLanguageModel*)sessionAndReturnError:(NSError**)error NS_SWIFT_NAME(newSession());

@end

/// Whisper. The calls of several threads take turns.
NS_SWIFT_NAME(SpeechRecognizer)
@interface PLSpeechRecognizer : PLTask

/// The text of a WAV file.
- (nullable NSString*)transcribe:(NSString*)path error:(NSError**)error;
/// `sound` is a WAV file's path, or a tensor of float32 or int16 [frames] or [frames, channels] with the setting
/// "sample_rate". The result has "text", "language" and "segments", each of which has "start", "end" and "text".
- (nullable NSDictionary<NSString*, id>*)transcribe:(id)sound
                                           settings:(nullable NSDictionary<NSString*, id>*)settings
                                       cancellation:(nullable PLCancellation*)cancellation
                                              error:(NSError**)error
                                          onSegment:(nullable void (^)(NSDictionary<NSString*, id>* segment))onSegment
    NS_SWIFT_NAME(transcribe(_:settings:cancellation:onSegment:));

@end

/// A sentence-transformers model. Any number of threads may use it at once.
NS_SWIFT_NAME(TextEmbedder)
@interface PLTextEmbedder : PLTask

/// float32 [texts, dimensions].
- (nullable PLTensor*)embed:(NSArray<NSString*>*)texts error:(NSError**)error;
- (nullable PLTensor*)embed:(NSArray<NSString*>*)texts
                   settings:(nullable NSDictionary<NSString*, id>*)settings
               cancellation:(nullable PLCancellation*)cancellation
                      error:(NSError**)error;

@end

NS_ASSUME_NONNULL_END
