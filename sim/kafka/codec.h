#pragma once

// Writes requests and reads responses, by their schemas.

#include <cstdint>
#include <string>
#include <string_view>

#include "sim/kafka/schema.h"
#include "sim/kafka/value.h"
#include "sim/world/rng.h"

namespace weir::sim::kafka {

/// A field that the body lacks gets its usual value, and one that the version lacks is left out. So
/// one request serves all versions. Where a list belongs, anything else stands for a list of one.
struct Request {
  Api api;
  Value body{};

  [[nodiscard]] Request with(std::string_view name, Value value) const;
};

/// The request with its size and its header. With `tags`, a flexible version gets tagged fields
/// here and there that no server knows.
std::string encode(const Request& request, Version version, std::int32_t correlation = 0,
                   Rng* tags = nullptr);

struct Response {
  std::int32_t correlation = 0;
  /// Has every field of the schema. Those that the version lacks have their usual values.
  Value body;
};

/// `frame` is what follows the size. Throws unless it is exactly what the schema allows.
Response decode(Api api, Version version, std::string_view frame);

}  // namespace weir::sim::kafka
