#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir::fuzz {

std::vector<std::string> websocket_seeds();

/// What a WebSocket delivers, and whether it closes, do not depend on how its input is split. The
/// first byte says whether a valid upgrade comes before the rest, and the size of the pieces.
void try_websocket(std::string_view input);

}  // namespace weir::fuzz
