#pragma once

#include <memory>

#include "weir/io.h"

namespace asio {
class io_context;  // NOLINT(readability-identifier-naming)
}

namespace weir::real {

/// TCP on the given loop.
std::unique_ptr<Network> make_network(asio::io_context& context);

}  // namespace weir::real
