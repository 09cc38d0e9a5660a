__attribute__((visibility("default"))) int supported(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

#pragma GCC target("avx2,fma")
#include "td3_update.h"
