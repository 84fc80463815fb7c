#pragma once

// Keeps other sites' pages out. A browser lets any page send requests to any address, and a site
// can also point its own name at this machine, which makes its pages look like the node's own.

#include <optional>
#include <string>
#include <vector>

#include "core/frontends/http/request.h"

namespace weir::http {

struct OriginPolicy {
  /// Sites such as "https://app.example", or "*". Their hosts are also names of this node.
  std::vector<std::string> origins{};
  /// A further name of this node.
  std::string host{};
  /// False where a browser could not have been misled about the node's name, as with TLS.
  bool checks_host = true;
};

bool is_from_browser(const Request& request);
/// Whether any page could have made the request, say as a picture. Without TLS, a browser tells
/// whose page that is only to localhost.
bool is_from_unknown_page(const Request& request);
/// Whether the request comes from the page of a site that the policy lists.
bool is_from_listed_site(const Request& request, const OriginPolicy& policy);

std::optional<Refusal> judge_origin(const Request& request, const OriginPolicy& policy);

}  // namespace weir::http
