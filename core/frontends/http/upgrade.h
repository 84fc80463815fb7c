#pragma once

// WebSocket's opening handshake (RFC 6455, section 4.2), as the server sees it.

#include <string>
#include <string_view>
#include <vector>

#include "core/frontends/http/request.h"

namespace weir::http {

/// The response that accepts the upgrade, with the client's first choice among `subprotocols`.
tl::expected<std::string, Refusal> accept_upgrade(const Request& request,
                                                  const std::vector<std::string>& subprotocols);
/// The response that refuses it.
std::string refuse_upgrade(const Refusal& refusal);

/// The host of an Origin or Host field, in lower case, without scheme and port.
std::string host_of(std::string_view value);
/// Whether a host from `host_of` means loopback, whatever DNS says.
bool names_loopback(std::string_view host);

}  // namespace weir::http
