#pragma once

// raft.h is not C++: it has no linkage block, and its static assertions define types in `sizeof`.
#include <cassert>

#pragma push_macro("static_assert")
#undef static_assert
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wkeyword-macro"
#endif
#define static_assert(...) static_assert(true)
extern "C" {
#include <raft.h>
}
#pragma pop_macro("static_assert")
#ifdef __clang__
#pragma clang diagnostic pop
#endif

static_assert(RAFT_VERSION_NUMBER == 2201,
              "the guards, and who frees what, are those of libraft 0.22.1");
