__attribute__((visibility("default"))) int supported(void) { return __builtin_cpu_supports("avx512dq"); }

#pragma GCC target("avx512f,avx512dq,fma,prefer-vector-width=512")
#include "td3_update.h"
