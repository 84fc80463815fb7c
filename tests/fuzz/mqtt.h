#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir::fuzz {

std::vector<std::string> mqtt_seeds();

/// Whatever one client sends, the node goes on, serves another, and sends both only valid packets.
/// The first byte says which version's CONNECT comes before the rest, if any does.
void try_mqtt(std::string_view input);

}  // namespace weir::fuzz
