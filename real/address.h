#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weir/result.h"

namespace weir::real {

struct Address {
  std::string host;  ///< A name or a numeric address, without brackets.
  std::uint16_t port = 0;
};

/// Reads HOST:PORT. An IPv6 host stands in brackets.
Result<Address> parse_address(const std::string& text);
std::string to_string(const Address& address);

/// The numeric addresses of a host, at least one. It blocks to look up a name, and fails as
/// `not_found` if there is no such name and as `unavailable` if the resolver could not say.
Result<std::vector<std::string>> resolve(const std::string& host);
/// Like `resolve`, for a process that is starting and cannot do without the name. Tries again for a
/// while, since the resolver, or the name's record, may be starting too.
Result<std::vector<std::string>> resolve_patiently(const std::string& host);

/// Whether the host stands for this machine's loopback alone. Uses `resolve_patiently`.
Result<bool> is_loopback(const Address& address);
/// Whether the host is 0.0.0.0 or ::, in any spelling. A server can listen there, but not advertise
/// it.
bool is_wildcard(const Address& address);

/// The numeric address at which other machines are likeliest to find a listener on `wildcard`: the
/// one from which this machine reaches `peer`, else that of the interface with the default route,
/// else that of any other. Loopback comes last.
std::string own_host(const Address& wildcard, const std::optional<Address>& peer);

}  // namespace weir::real
