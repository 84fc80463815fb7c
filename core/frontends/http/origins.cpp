#include "core/frontends/http/origins.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/frontends/http/upgrade.h"

namespace weir::http {
namespace {

constexpr std::size_t kMaxShownBytes = 256;

/// Whether no site can have this name: it is an address, or public DNS does not give it out.
bool is_nobodys(std::string_view host) {
  return host.starts_with('[') || host.find_first_not_of("0123456789.") == std::string_view::npos ||
         host.find('.') == std::string_view::npos || host.ends_with(".localhost") ||
         host.ends_with(".local") || host.ends_with(".internal");
}

}  // namespace

bool is_from_browser(const Request& request) {
  // Some programs call themselves Mozilla too, but ask for no language.
  return request.field("user-agent").value_or("").starts_with("Mozilla/") &&
         request.field("accept-language");
}

bool is_from_unknown_page(const Request& request) {
  return is_from_browser(request) && !request.field("origin") && !request.field("sec-fetch-site") &&
         !request.field("x-requested-with");
}

bool is_from_listed_site(const Request& request, const OriginPolicy& policy) {
  const std::optional<std::string_view> origin = request.field("origin");
  return origin && std::ranges::any_of(policy.origins, [&](const std::string& listed) {
           return listed == "*" || lower_case(listed) == lower_case(*origin);
         });
}

std::optional<Refusal> judge_origin(const Request& request, const OriginPolicy& policy) {
  const std::string_view authority = request.field("host").value_or("");
  const std::string host = host_of(authority);
  if (policy.checks_host && !is_nobodys(host) && host != lower_case(policy.host) &&
      std::ranges::none_of(policy.origins,
                           [&](const auto& each) { return host_of(each) == host; })) {
    return Refusal{403,
                   fmt::format("{:?} is not a name of this node; make it one with --http-origin",
                               host.substr(0, kMaxShownBytes))};
  }
  if (is_from_listed_site(request, policy)) return std::nullopt;
  if (const std::optional<std::string_view> origin = request.field("origin")) {
    const std::string site = lower_case(*origin);
    if (site == "http://" + lower_case(authority) || site == "https://" + lower_case(authority))
      return std::nullopt;
    return Refusal{
        403, fmt::format("a page from {:?} may not use this node; allow it with --http-origin",
                         site.substr(0, kMaxShownBytes))};
  }
  // A picture or a script that a page asks for names no origin. A link to the console is harmless.
  const std::string_view relation = request.field("sec-fetch-site").value_or("none");
  if (relation == "none" || relation == "same-origin" ||
      (request.path() == "/" && request.field("sec-fetch-dest") == "document")) {
    return std::nullopt;
  }
  return Refusal{403, "another site's page may not use this node"};
}

}  // namespace weir::http
