#pragma once

#include "penlight/libtorch.h"
