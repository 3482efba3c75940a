// GCC's Objective-C runtime can't catch a C++ exception in Objective-C++, as Apple's can. The bridge has no others, so
// its frames are handed to the C++ runtime.
#include <unwind.h>

// NOLINTBEGIN(readability-identifier-naming): the names are the ABI's.
extern "C" _Unwind_Reason_Code __gxx_personality_v0(int, _Unwind_Action, _Unwind_Exception_Class, _Unwind_Exception*,
                                                    _Unwind_Context*);

extern "C" _Unwind_Reason_Code __gnu_objc_personality_v0(int version, _Unwind_Action action,
                                                         _Unwind_Exception_Class kind, _Unwind_Exception* exception,
                                                         _Unwind_Context* context) {
  return __gxx_personality_v0(version, action, kind, exception, context);
}
// NOLINTEND(readability-identifier-naming)
