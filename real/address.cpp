#include "real/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>

#include <charconv>
#include <cstring>
#include <memory>
#include <string_view>

namespace weir::real {
namespace {

bool on_loopback(const addrinfo& entry) {
  if (entry.ai_family == AF_INET) {
    sockaddr_in v4{};
    std::memcpy(&v4, entry.ai_addr, sizeof v4);
    return ntohl(v4.sin_addr.s_addr) >> 24U == IN_LOOPBACKNET;
  }
  sockaddr_in6 v6{};
  std::memcpy(&v6, entry.ai_addr, sizeof v6);
  return std::memcmp(&v6.sin6_addr, &in6addr_loopback, sizeof in6addr_loopback) == 0;
}

}  // namespace

Result<Address> parse_address(const std::string& text) {
  const auto malformed = [&](std::string_view why) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("the address '{}' is not HOST:PORT: {}", text, why));
  };
  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos) return malformed("it has no port");

  Address address{text.substr(0, colon)};
  if (address.host.starts_with('[') && address.host.ends_with(']')) {
    address.host = address.host.substr(1, address.host.size() - 2);
  } else if (address.host.find_first_of(":[]") != std::string::npos) {
    return malformed("an IPv6 host stands in brackets, as in [::1]:7420");
  }
  if (address.host.empty()) return malformed("it has no host");

  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data() + colon + 1, end, address.port);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    return malformed("the port is not a number from 0 to 65535");
  }
  return address;
}

std::string to_string(const Address& address) {
  if (address.host.find(':') != std::string::npos) {
    return fmt::format("[{}]:{}", address.host, address.port);
  }
  return fmt::format("{}:{}", address.host, address.port);
}

Result<bool> is_loopback(const Address& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int status = ::getaddrinfo(address.host.c_str(), nullptr, &hints, &first)) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("cannot resolve {}: {}", address.host, ::gai_strerror(status)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> entries(first, ::freeaddrinfo);
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (!on_loopback(*entry)) return false;
  }
  return true;
}

}  // namespace weir::real
