#include "real/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <fstream>
#include <memory>
#include <sstream>
#include <string_view>
#include <thread>
#include <utility>

#include "real/posix.h"

namespace weir::real {
namespace {

constexpr std::chrono::seconds kPatienceWithResolver{30};
/// Shorter than the wait for a resolver, since an unknown name is more often a misspelling.
constexpr std::chrono::seconds kPatienceWithUnknownName{5};
constexpr std::chrono::milliseconds kResolveRetry{250};

using AddressList = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

Result<AddressList> look_up(const std::string& host, int flags = 0) {
  addrinfo hints{};
  hints.ai_flags = flags;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int status = ::getaddrinfo(host.c_str(), nullptr, &hints, &first)) {
    return fail(status == EAI_NONAME ? ErrorCode::not_found : ErrorCode::unavailable,
                fmt::format("cannot resolve {}: {}", host, ::gai_strerror(status)));
  }
  return AddressList(first, ::freeaddrinfo);
}

/// The address in its one canonical spelling.
std::string numeric_host(const sockaddr* address) {
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(address, address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
                text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

bool on_loopback(std::string_view numeric) {
  return numeric.starts_with("127.") || numeric == "::1";
}

bool is_ipv6(std::string_view numeric) { return numeric.find(':') != std::string_view::npos; }

/// Link-local addresses are valid on one link only, and a machine assigns them to itself.
bool is_link_local(std::string_view numeric) {
  return numeric.starts_with("169.254.") || numeric.starts_with("fe80:");
}

/// The local address that reaches `host`, or empty if there is no route. Connecting a datagram
/// socket sends nothing.
std::string source_towards(const std::string& host) {
  const Result<AddressList> found = look_up(host);
  if (!found) return {};
  const addrinfo& target = **found;
  const Descriptor probe(::socket(target.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage storage{};
  auto* source = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  const bool routed = ::connect(probe.get(), target.ai_addr, target.ai_addrlen) == 0 &&
                      ::getsockname(probe.get(), source, &size) == 0;
  return routed ? numeric_host(source) : std::string();
}

/// The interface of the best default route for IPv4, which the kernel lists first. Empty if none.
std::string default_interface() {
  std::ifstream routes("/proc/net/route");
  for (std::string line; std::getline(routes, line);) {
    std::string name;
    std::string destination;
    std::istringstream(line) >> name >> destination;
    if (destination == "00000000") return name;
  }
  return {};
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

Result<std::vector<std::string>> resolve(const std::string& host) {
  return look_up(host).map([](const AddressList& found) {
    std::vector<std::string> hosts;
    for (const addrinfo* entry = found.get(); entry != nullptr; entry = entry->ai_next) {
      hosts.push_back(numeric_host(entry->ai_addr));
    }
    return hosts;
  });
}

Result<std::vector<std::string>> resolve_patiently(const std::string& host) {
  const auto began = std::chrono::steady_clock::now();
  while (true) {
    Result<std::vector<std::string>> hosts = resolve(host);
    if (hosts) return hosts;
    const bool unknown = hosts.error().code == ErrorCode::not_found;
    const auto patience = unknown ? kPatienceWithUnknownName : kPatienceWithResolver;
    if (std::chrono::steady_clock::now() - began > patience) {
      return fail(ErrorCode::unavailable, hosts.error().message);
    }
    std::this_thread::sleep_for(kResolveRetry);
  }
}

Result<bool> is_loopback(const Address& address) {
  return resolve_patiently(address.host).map([](const std::vector<std::string>& hosts) {
    return std::ranges::all_of(hosts, on_loopback);
  });
}

bool is_wildcard(const Address& address) {
  const Result<AddressList> found = look_up(address.host, AI_NUMERICHOST);
  const std::string host = found ? numeric_host((*found)->ai_addr) : "";
  return host == "0.0.0.0" || host == "::";
}

std::string own_host(const Address& wildcard, const std::optional<Address>& peer) {
  // A listener on :: takes IPv4 as well.
  const auto serves = [&wildcard](const std::string& host) {
    return !on_loopback(host) && !is_link_local(host) && (is_ipv6(wildcard.host) || !is_ipv6(host));
  };
  if (std::string source = peer ? source_towards(peer->host) : "";
      !source.empty() && serves(source)) {
    return source;
  }
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) < 0)
    throw std::system_error(errno, std::generic_category(), "cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> interfaces(first, ::freeifaddrs);
  const std::string usual = default_interface();
  std::vector<std::pair<std::pair<bool, bool>, std::string>> ranked;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const int family = each->ifa_addr != nullptr ? each->ifa_addr->sa_family : AF_UNSPEC;
    if ((family != AF_INET && family != AF_INET6) || (each->ifa_flags & IFF_RUNNING) == 0) continue;
    std::string host = numeric_host(each->ifa_addr);
    if (serves(host))
      ranked.emplace_back(std::pair(each->ifa_name != usual, family != AF_INET), std::move(host));
  }
  if (ranked.empty()) return "127.0.0.1";
  return std::ranges::min_element(ranked, {}, [](const auto& each) { return each.first; })->second;
}

}  // namespace weir::real
