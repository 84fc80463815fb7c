#pragma once

// The program of the benchmark of a large state, and the server that runs it.

#include <cstdint>
#include <string>
#include <string_view>

#include "weir/state.h"

namespace weir::bench::blobs {

/// A command is a key of this size, and then the value to store under it. A query is a key, and its
/// answer is the stored state.
inline constexpr std::size_t kKeyBytes = 36;

/// There are versions 1 and 2.
Fingerprint fingerprint_at(std::uint32_t version);
/// What a version stores for a value. Version 2 appends a hash, so an answer shows whether the
/// state was migrated exactly once.
std::string state_at(std::uint32_t version, std::string_view value);

/// `weir serve`, with both versions in place of the stock programs.
int run_server(int argc, char** argv);

}  // namespace weir::bench::blobs
