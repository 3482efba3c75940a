// GNUstep includes this when blocks are on, but Debian's build of it has none.
#include <Block.h>
