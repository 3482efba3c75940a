// Between Foundation's objects and the C interface's. These sources count references by hand, as GNUstep's runtime,
// on which they are tested, has no ARC.
#import <PenlightKit/PenlightKit.h>

#include "penlight/c_api.h"

/// Frees `failure`, and sets `*error` from it. Always nil, for the caller to return.
id PLFail(penlight_error* failure, NSError** error);

/// A new handle, or NULL with `*failure` set.
penlight_value* PLNewValue(id object, penlight_error** failure);

/// The same for the options of a load, which may be nil.
penlight_options* PLNewOptions(PLLoadOptions* given, penlight_error** failure);

/// The items of a list in a row, as a call takes them. They last until the autorelease pool is drained.
const penlight_value* const* PLItemsOf(const penlight_value* list);

/// Nil if the value holds a complex number, or a tensor as a key, which Foundation has no place for.
id PLObjectOf(const penlight_value* value);

/// The same for a result of `penlight_module_info`.
NSDictionary* PLInfoOf(const penlight_value* info);

@interface PLTensor ()
/// Takes over `handle`. `owner`, which may be nil, holds the memory that it borrows.
- (instancetype)initWithHandle:(penlight_value*)handle owner:(NSData*)owner;
- (const penlight_value*)handle;
@end

@interface PLModule ()
- (penlight_module*)handle;
@end

@interface PLCancellation ()
- (const penlight_cancellation*)handle;
@end

@interface PLTask ()
/// One of `penlight_task_run`'s methods.
- (id)run:(NSString*)method
           input:(id)input
        settings:(NSDictionary*)settings
    cancellation:(PLCancellation*)cancellation
           error:(NSError**)error
          onPart:(void (^)(id part))onPart;
@end
