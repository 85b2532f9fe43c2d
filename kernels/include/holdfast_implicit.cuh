// What nvcc gives a source without an include.
#pragma once

#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdlib>

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef long ssize_t;
