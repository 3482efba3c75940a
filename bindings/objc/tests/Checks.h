// Each test includes this.
#import <PenlightKit/PenlightKit.h>

static int failures = 0;

#define CHECK(...) Check(__VA_ARGS__, __LINE__, #__VA_ARGS__)

static void Check(BOOL holds, int line, const char* text) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, text);
  ++failures;
}

static BOOL Says(NSError* error, PLError code, NSString* words) {
  return [[error domain] isEqual:PLErrorDomain] && [error code] == code &&
         [[error localizedDescription] rangeOfString:words].location != NSNotFound;
}
