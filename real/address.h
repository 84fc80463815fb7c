#pragma once

#include <cstdint>
#include <string>

#include "weir/result.h"

namespace weir::real {

struct Address {
  std::string host;  ///< A name or a numeric address, without brackets.
  std::uint16_t port = 0;
};

/// Reads HOST:PORT. An IPv6 host stands in brackets.
Result<Address> parse_address(const std::string& text);
std::string to_string(const Address& address);

/// Whether the host stands for this machine's loopback alone. May block to look up a name.
Result<bool> is_loopback(const Address& address);

}  // namespace weir::real
