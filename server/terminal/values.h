#pragma once

// Values of flags that both the server and the client commands take.

#include <cstdint>
#include <limits>
#include <string>

#include "core/base/times.h"
#include "real/address.h"

namespace weir::server {

inline Result<std::string> any_text(const std::string& text) { return text; }

inline Result<std::string> host_and_port(const std::string& text) {
  return real::parse_address(text).map([&](const real::Address&) { return text; });
}

template <class T, T least = 0, T most = std::numeric_limits<T>::max()>
Result<T> count(const std::string& text) {
  return parse_count(text, least, most).map([](std::uint64_t number) {
    return static_cast<T>(number);
  });
}

/// Like `parse`, but 0 and `word` give zero, which stands for no limit or no time.
auto or_none(auto parse, const char* word = "none") {
  return [=](const std::string& text) {
    using Parsed = decltype(parse(text));
    return text == "0" || text == word ? Parsed() : parse(text);
  };
}

inline Result<NodeId> node_id(const std::string& text) {
  return count<std::uint64_t, 1>(text).map([](std::uint64_t number) { return NodeId(number); });
}

}  // namespace weir::server
