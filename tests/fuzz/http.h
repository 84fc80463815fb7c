#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir::fuzz {

std::vector<std::string> http_seeds();
/// Sends the bytes to a node's HTTP port. The node must go on serving another connection.
void try_http(std::string_view input);

}  // namespace weir::fuzz
