// What Apple's Foundation has and GNUstep's lacks. It is included first when the interface is built there.
#import <Foundation/Foundation.h>

// With the real attribute, so that clang checks each Swift name.
#undef NS_SWIFT_NAME
#define NS_SWIFT_NAME(name) __attribute__((swift_name(#name)))

#ifndef NS_ERROR_ENUM
#define NS_ERROR_ENUM(domain, name) \
  enum name : NSInteger name;       \
  enum name : NSInteger
#endif

#undef NS_UNAVAILABLE
#define NS_UNAVAILABLE __attribute__((unavailable))
#define NS_RETURNS_INNER_POINTER __attribute__((objc_returns_inner_pointer))
