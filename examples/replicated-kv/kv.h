#pragma once

// A key-value store that works while a majority of its instances is up. Keys and values are words.

#include <weir/process.h>

#include <optional>
#include <string>

namespace kv {

/// `first_try` has the bug that docs/processes.md finds.
enum class Version : bool { first_try, fixed };

weir::ProcessFactory replica(Version version = Version::fixed);

/// Asks one instance to write `value` or, with none, to read. Blocks the calling task. A read gives
/// the empty string if the key was never written, and so does a write.
weir::Result<std::string> request(weir::Environment environment, const std::string& address,
                                  const std::string& key, const std::optional<std::string>& value);

}  // namespace kv
